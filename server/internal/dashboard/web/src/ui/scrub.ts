/** Gives the position among some that a key moves a chart's cursor to, or undefined if it is another key. */
export function movedBy(event: KeyboardEvent, from: number | undefined, length: number): number | undefined {
  const [at, stride] = [from ?? -1, event.shiftKey ? 10 : 1];
  const to = { ArrowLeft: at - stride, ArrowRight: at + stride, Home: 0, End: length - 1 }[event.key];
  if (to === undefined || event.altKey || event.metaKey) return undefined;
  event.preventDefault();
  return Math.max(0, Math.min(length - 1, to));
}
