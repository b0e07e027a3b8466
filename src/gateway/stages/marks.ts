// What a session has been forwarded before, for the rules that have an `after`.
import { formatDuration } from "../../base/duration.ts";
import { givenLabels } from "../../catalog/labels.ts";
import type { Mark } from "../../policy/types.ts";
import { type Call, type Check, pass } from "../call.ts";

/** The marks that forwarding a call sets. Nearly every tool has a built-in label, so one counts only if a rule asks. */
export function marksSetBy({ entry: { guardfile, kind, tool, labels = [], source }, catalog }: Call): string[] {
  if (source !== "upstream") return [];
  const asked = labels.filter((label) => catalog.labelsAfter.has(label));
  return [...new Set([...givenLabels(guardfile, kind, tool), ...asked])];
}

/** Names the calls that set these marks. */
export function describeMarks(marks: readonly Mark[], now: number): string {
  return [...new Set(marks)].map(({ label, tool, seq, at }) => {
    const age = formatDuration(Math.max(0, Math.round((now - at) / 1000) * 1000));
    return seq === 0 ? `an assumed ${label} call` : `the ${label} call of ${tool} ${age} ago (row ${seq})`;
  }).join(" and ");
}

export const marks: Check = {
  gate: "marks",
  appliesTo: ({ catalog, view, entry }) =>
    catalog.labelsAfter.size > 0 && view.findRules(entry).some(({ after }) => after),
  async check(call) {
    const { store, session, clock, assumed = [], ownRow } = call;
    const now = clock.now();
    const before = ownRow?.call.history?.marks ?? [];
    // A call's own mark is stored before it is sent, and must not count against it.
    const stored = (await store.marks(session))
      .flatMap((mark) => mark.seq === ownRow?.seq ? before.filter(({ label }) => label === mark.label) : [mark]);
    const marks = [...assumed.map((label): Mark => ({ label, seq: 0, tool: "", at: now })), ...stored];
    return pass({ ...call, history: { marks, now } });
  },
  describe: ({ history }) => history?.marks.length ? `after ${describeMarks(history.marks, history.now)}` : "none",
};
