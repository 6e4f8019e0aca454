import { api } from "../../api/calls";
import { useQuery } from "../../api/useQuery";
import { setParams, useChoice, useParam } from "../../lib/location";
import { DAY, now } from "../../lib/time";
import { NamespaceChoice, useNamespace } from "../../shell/team";
import { Choice } from "../../ui/controls";
import { Page } from "../../ui/layout";
import { Empty, Loaded, Notice } from "../../ui/states";
import { Breakdown } from "./Breakdown";
import { Costs } from "./Costs";
import { dayOf } from "./days";
import { Lending } from "./Lending";

const period = (days: number) => ({ id: `${days}d`, label: `${days} days`, days });
const periods = [period(7), period(30), period(90), period(365)] as const;

export function Savings() {
  const [from, to, chosen] = [useParam("from"), useParam("to"), useChoice("range", periods, periods[1])];
  const days = { firstDay: from || dayOf(now() - (chosen.days - 1) * DAY), lastDay: to || dayOf(now()) };
  const namespace = useNamespace();
  const query = useQuery(api.savings({ ...days, namespace, by: "day" }), { every: () => 60 });
  const date = (label: string, param: string, value: string) => (
    <input
      type="date"
      aria-label={label}
      value={value}
      // A date is empty while it is being typed, and must not be overwritten then.
      onChange={({ currentTarget: { value } }) =>
        value && setParams({ from: days.firstDay, to: days.lastDay, [param]: value, page: "" }, "replaceState")
      }
    />
  );
  return (
    <Page
      title="Savings"
      note={`What ${namespace ? `the namespace ${namespace}` : "the cluster"} cost and saved, by UTC day`}
      tools={
        <>
          <NamespaceChoice />
          <Choice
            label="Range"
            param="range"
            options={periods}
            value={from || to ? undefined : chosen}
            clears={{ from: "", to: "" }}
          />
          {date("First day", "from", days.firstDay)}
          {date("Last day", "to", days.lastDay)}
        </>
      }
    >
      <Loaded query={query}>
        {(data) =>
          data.rows?.length ? (
            <>
              {data.notes?.map((note) => (
                <Notice key={note} tone="plain">
                  {note}
                </Notice>
              ))}
              <Costs data={data} />
              <Breakdown days={days} namespace={namespace} />
              <Lending data={data} ofAll={!namespace} />
            </>
          ) : (
            <Empty title="Nothing was counted in these days">Choose other days. Savings count from the first samples on.</Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
