import type { V1PlanBlackout } from "../../api/schema";
import { Card } from "../../ui/layout";
import type { DraftProps } from "./draft";
import { Rows } from "./Rows";

export function Blackouts({ draft, onChange }: DraftProps) {
  return (
    <Card title="Blackouts" note="Dates, or times as 2027-11-26T18:00, when these nodes lend nothing whatever other plans say">
      <Rows<V1PlanBlackout>
        path="blackouts"
        noun="blackout"
        items={draft.spec.blackouts ?? []}
        blank={{}}
        onChange={(blackouts) => onChange({ ...draft, spec: { ...draft.spec, blackouts } })}
      >
        {({ input }) => (
          <>
            {input("start", "From 2027-11-26")}
            {input("end", "Through 2027-11-28")}
            {input("reason", "Reason")}
          </>
        )}
      </Rows>
    </Card>
  );
}
