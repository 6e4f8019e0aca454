import { Empty } from "../../ui/states";

export function NoSamples({ of }: { of: string }) {
  return (
    <Empty title={`No ${of} yet`}>
      Install the agents, or load history with <code>headroom import --prometheus URL</code>. To look around first, run{" "}
      <code>headroom demo</code>.
    </Empty>
  );
}

export function NoMatch({ of }: { of: string }) {
  return <Empty title={`No ${of} match`}>Shorten or clear the filters, or go back a page.</Empty>;
}
