// Controls whose state lives in the link, so that it can be shared.
import { useEffect, useRef, useState } from "preact/hooks";
import { setParams, useParam } from "../lib/location";
import type { Params } from "../lib/route";

interface Option {
  id: string;
  label: string;
}

interface ChoiceProps {
  label: string;
  param: string;
  options: readonly Option[];
  value: Option | undefined;
  /** The parameters that another choice voids, besides the page. */
  clears?: Params;
}

export function Choice({ label, param, options, value, clears }: ChoiceProps) {
  return (
    <fieldset class="choice" aria-label={label}>
      {options.map(({ id, label }) => (
        <button
          key={id}
          type="button"
          aria-pressed={id === value?.id}
          onClick={() => setParams({ [param]: id, page: "", ...clears })}
        >
          {label}
        </button>
      ))}
    </fieldset>
  );
}

/** A filter, which takes effect when typing pauses. */
export function Search({ label, param }: { label: string; param: string }) {
  const applied = useParam(param);
  const [typed, setTyped] = useState<string>();
  const timer = useRef(0);
  useEffect(() => () => clearTimeout(timer.current), []);
  function type(text: string) {
    setTyped(text);
    clearTimeout(timer.current);
    timer.current = window.setTimeout(() => {
      setParams({ [param]: text, page: "" }, "replaceState");
      setTyped(undefined);
    }, 250);
  }
  return (
    <input
      type="search"
      name={param}
      aria-label={label}
      aria-busy={typed !== undefined}
      placeholder={label}
      autocomplete="off"
      spellcheck={false}
      value={typed ?? applied}
      onInput={(e) => type(e.currentTarget.value)}
    />
  );
}

export function NodeFilters() {
  return (
    <>
      <Search label="Search by name" param="q" />
      <Search label="Labels: pool=web" param="labels" />
    </>
  );
}

/** What NodeFilters holds, as the API takes it. */
export function useNodeFilters() {
  return { nameContains: useParam("q").trim(), labelSelector: useParam("labels").trim() };
}
