import { type DraftProps, textAt } from "./draft";
import { labelOf } from "./wording";

interface Props extends DraftProps {
  /** Its place in the spec, which is also how the server's messages name it. */
  path: string;
  /** What holds while it is empty. */
  usual: string;
  hint?: string;
  /** The text of a stored value that is not text itself. */
  stored?: string;
  /** The id of a datalist. */
  list?: string;
}

export function Field({ draft, onChange, path, usual, hint, stored, list }: Props) {
  return (
    <label class="field">
      <span>{labelOf(path)}</span>
      <input
        name={path}
        value={draft.typed[path] ?? stored ?? textAt(draft, path)}
        placeholder={usual}
        list={list}
        autocomplete="off"
        spellcheck={false}
        onInput={(e) => onChange({ ...draft, typed: { ...draft.typed, [path]: e.currentTarget.value } })}
      />
      {hint && <small class="soft">{hint}</small>}
    </label>
  );
}
