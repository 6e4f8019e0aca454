import type { V1Costs, V1GetSavingsResponse, V1SavingsRow } from "../../api/schema";
import { money, number } from "../../lib/format";

/** What costs are shown in. */
export interface Measure {
  unit: string;
  of: (row: V1SavingsRow | undefined) => V1Costs | undefined;
  /** A number without the unit, and one with it. */
  figure: (value: number | undefined) => string;
  amount: (value: number | undefined) => string;
}

/** Money if the answer has any, and otherwise node-hours, as in the CLI. */
export function measureOf({ total, currency = "" }: V1GetSavingsResponse): Measure {
  const priced = total?.money !== undefined;
  const unit = priced ? currency : "node-hours";
  const figure = (value: number | undefined) => (priced ? money(value) : number(value, 1));
  return {
    unit,
    of: (row) => (priced ? row?.money : row?.nodeHours),
    figure,
    amount: (value) => `${figure(value)} ${unit}`.trim(),
  };
}

export function wasLent(row: V1SavingsRow | undefined): boolean {
  return Boolean(row?.offeredCoreHours || row?.offeredGibHours || row?.usedCoreHours || row?.usedGibHours);
}
