import { Card } from "../../ui/layout";
import type { DraftProps } from "./draft";
import { Field } from "./Field";
import { formatSelector } from "./selector";

interface Props extends DraftProps {
  name: string;
  nameIsFixed: boolean;
  onName: (name: string) => void;
}

export function Basics({ name, nameIsFixed, onName, ...props }: Props) {
  const { draft, onChange } = props;
  return (
    <Card title="Which nodes, and how much">
      <div class="fields">
        <label class="field">
          Name
          <input
            name="name"
            value={name}
            readOnly={nameIsFixed}
            placeholder="nights"
            autocomplete="off"
            onInput={(e) => onName(e.currentTarget.value)}
          />
        </label>
        <Field
          {...props}
          path="nodeSelector"
          usual="All nodes"
          hint="As pool=web, zone in (a,b)"
          stored={formatSelector(draft.spec.nodeSelector)}
        />
        <Field {...props} path="max.cpu" usual="No limit" hint="As 4, 500m or 50%" />
        <Field {...props} path="max.memory" usual="No limit" hint="As 64Gi or 50%" />
      </div>
      <label class="check">
        <input
          type="checkbox"
          checked={draft.spec.enabled !== false}
          onChange={(e) => onChange({ ...draft, spec: { ...draft.spec, enabled: e.currentTarget.checked } })}
        />
        Enabled
      </label>
      <label class="check">
        <input
          type="checkbox"
          name="paidFor"
          checked={draft.spec.paidFor === true}
          onChange={(e) => onChange({ ...draft, spec: { ...draft.spec, paidFor: e.currentTarget.checked || undefined } })}
        />
        Paid for anyway: lend even when an autoscaler could remove a node as empty
      </label>
    </Card>
  );
}
