import type { ComponentChildren } from "preact";
import { labelOf } from "./wording";

/** The inputs of one item of a list. */
export interface Item<T> {
  value: T;
  change: (fields: Partial<T>) => void;
  input: (field: keyof T & string, placeholder: string) => ComponentChildren;
}

interface Props<T> {
  /** The list's name in the spec, and what one of it is called. */
  path: string;
  noun: string;
  items: T[];
  blank: T;
  onChange: (items: T[]) => void;
  children: (item: Item<T>) => ComponentChildren;
}

/** Edits a list, with a row for each item. */
export function Rows<T>({ path, noun, items, blank, onChange, children }: Props<T>) {
  const rows = items.map((value, i) => {
    const change = (fields: Partial<T>) => onChange(items.with(i, { ...value, ...fields }));
    const input: Item<T>["input"] = (field, placeholder) => (
      <input
        name={`${path}[${i}].${field}`}
        aria-label={labelOf(`${path}[${i}].${field}`)}
        value={String(value[field] ?? "")}
        placeholder={placeholder}
        autocomplete="off"
        onInput={(e) => change({ [field]: e.currentTarget.value } as Partial<T>)}
      />
    );
    return (
      <div key={i} class={`tools ${path}`}>
        {children({ value, change, input })}
        <button type="button" aria-label={`Remove ${noun} ${i + 1}`} onClick={() => onChange(items.toSpliced(i, 1))}>
          Remove
        </button>
      </div>
    );
  });
  return (
    <>
      {rows}
      <div key="add" class="tools">
        <button type="button" onClick={() => onChange([...items, blank])}>
          Add a {noun}
        </button>
      </div>
    </>
  );
}
