import { Badge } from "../../ui/layout";

/** Keeps a request that could not be judged from looking as if it were sized right. */
export function Held() {
  return (
    <span title="The request may not be lowered yet. The workload's page says why.">
      <Badge tone="warn">Not lowered</Badge>
    </span>
  );
}
