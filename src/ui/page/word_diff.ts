// Which words of two texts differ.

/** With the space before it: spaces by themselves would be matched in preference to words. */
const WORD = /\s*(?:["[\]{},]|[^\s"[\]{},]+)|\s+/g;
/** Past this many pairs of words, all that lies between the common start and the common end counts as changed. */
const MAX_PAIRS = 2_000_000;

export interface WordRun {
  text: string;
  changed: boolean;
}

/** For each word of `a` and of `b`, whether it is outside their longest common subsequence. */
function unmatched(a: string[], b: string[]): boolean[][] {
  const changed = [a, b].map((words) => words.map(() => true));
  if (a.length * b.length > MAX_PAIRS) return changed;
  const width = b.length + 1;
  const common = new Uint16Array((a.length + 1) * width);
  const from = (i: number, j: number): number => common[i * width + j];
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      common[i * width + j] = a[i] === b[j] ? from(i + 1, j + 1) + 1 : Math.max(from(i + 1, j), from(i, j + 1));
    }
  }
  for (let i = 0, j = 0; i < a.length && j < b.length;) {
    if (a[i] === b[j]) changed[0][i++] = changed[1][j++] = false;
    else if (from(i + 1, j) >= from(i, j + 1)) i++;
    else j++;
  }
  return changed;
}

function runsOf(words: string[], flags: boolean[]): WordRun[] {
  const runs: WordRun[] = [];
  for (const [at, text] of words.entries()) {
    const changed = flags[at] ?? false;
    const last = runs.at(-1);
    if (last?.changed === changed) last.text += text;
    else runs.push({ text, changed });
  }
  return runs;
}

/** Each of the two texts, whole. */
export function diffWords(before: string, after: string): WordRun[][] {
  const [a, b] = [before, after].map((text) => text.match(WORD) ?? []);
  const most = Math.min(a.length, b.length);
  let [start, end] = [0, 0];
  while (start < most && a[start] === b[start]) start++;
  while (start + end < most && a.at(-1 - end) === b.at(-1 - end)) end++;
  const middles = unmatched(a.slice(start, a.length - end), b.slice(start, b.length - end));
  return [a, b].map((words, side) => runsOf(words, Array(start).fill(false).concat(middles[side])));
}
