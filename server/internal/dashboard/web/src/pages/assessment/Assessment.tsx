import { api } from "../../api/calls";
import type { V1AssessmentSection, V1AssessmentSummary } from "../../api/schema";
import { useQuery } from "../../api/useQuery";
import { ago, moment, now, seconds } from "../../lib/time";
import { Command } from "../../ui/Command";
import { Card, Page } from "../../ui/layout";
import { Empty, Loaded, Notice } from "../../ui/states";
import { type Column, PagedTable } from "../../ui/Table";
import { isOld, usePublishCommand } from "./age";

/** The latest result of "headroom assess". Its sentences and tables are the command's own. */
export function Assessment() {
  const query = useQuery(api.assessment(), { every: () => 60 });
  const command = usePublishCommand();
  const summary = query.data?.assessment?.summary;
  return (
    <Page title="Assessment" note={summary && age(summary)}>
      <Loaded query={query}>
        {({ assessment }) =>
          assessment ? (
            <>
              {isOld(assessment.summary, now()) && (
                <Notice tone="warn">
                  <p>
                    Its history ended over a week ago. For a current one, run <code>{command}</code>.
                  </p>
                </Notice>
              )}
              <Card>
                {assessment.summary?.headline?.map((line, i) => (
                  <p key={line}>{i === 1 ? <strong>{line}</strong> : line}</p>
                ))}
              </Card>
              {[...(assessment.steps ?? []), ...(assessment.details ?? [])].map((section, i) => (
                <Section key={section.title} section={section} param={`table${i}`} />
              ))}
            </>
          ) : (
            <Empty title="No assessment yet">
              To see what the cluster could save, run <code>{command}</code>.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function age({ publishTime, historyEnd }: V1AssessmentSummary) {
  return `Published by "headroom assess" ${ago(now() - seconds(publishTime))}, from the history up to ${moment(historyEnd)}`;
}

function Section({ section, param }: { section: V1AssessmentSection; param: string }) {
  const { title = "", paragraphs = [], actions = [] } = section;
  const [headings, ...rows] = (section.rows ?? []).map(({ cells = [] }) => cells);
  return (
    <Card title={title}>
      {paragraphs.map((text) => (
        <p key={text}>{text}</p>
      ))}
      {actions.length > 0 && (
        <ol class="actions">
          {actions.map(({ what, command }) => (
            <li key={what}>
              {what}
              {command ? ":" : "."}
              {command && <Command text={command} />}
            </li>
          ))}
        </ol>
      )}
      {headings && <PagedTable label={title} param={param} rows={rows} columns={columnsOf(headings, rows)} />}
    </Card>
  );
}

function columnsOf(headings: string[], rows: string[][]): Column<string[]>[] {
  const isFigure = (text = "") => /^(-|-?[\d,.]+%?( \S+)?)$/.test(text);
  return headings.map((title, i) => ({
    title,
    class: i > 0 && rows.every((row) => isFigure(row[i])) ? "number" : "words",
    cell: (row) => row[i],
  }));
}
