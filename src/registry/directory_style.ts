const FILTERS = ["declared", "partial", "undeclared", "unlisted"].map((kind) =>
  `main:has(#show-${kind}:checked) [data-coverage]:not([data-coverage="${kind}"])`
);

export const DIRECTORY_STYLE = `
:root {
  color-scheme: light dark;
  --paper: light-dark(#fff, #14181d);
  --panel: light-dark(#f4f6f8, #1d232a);
  --ink: light-dark(#1a2129, #e3e8ee);
  --quiet: light-dark(#56616e, #9ba7b4);
  --line: light-dark(#d7dde3, #333c46);
  --link: light-dark(#0b5cad, #7db8f5);
}
body { max-width: 68rem; margin: 0 auto; padding: 1.5rem 1rem; background: var(--paper); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; }
header { display: flex; flex-wrap: wrap; gap: .5rem 2rem; align-items: baseline; justify-content: space-between; }
nav { display: flex; flex-wrap: wrap; gap: 0 1.25rem; }
h1 { margin: 0; font-size: 1.5rem; }
h2 { margin: 0; font-size: 1rem; }
h2, p, strong, li { overflow-wrap: anywhere; }
a { color: var(--link); }
a[aria-current="page"] { color: inherit; font-weight: 600; text-decoration: none; }
code, pre { font: 13px/1.5 ui-monospace, monospace; }
pre { margin: 0; padding: .75rem 1rem; border-radius: 6px; background: var(--panel); overflow-x: auto; }
.quiet, small, legend { color: var(--quiet); }
fieldset { display: flex; flex-wrap: wrap; gap: .5rem; margin: 1.25rem 0; padding: 0; border: 0; }
legend { padding: 0 0 .35rem; }
label { flex: 1 1 9rem; padding: .5rem .75rem; border: 1px solid var(--line); border-radius: 6px; cursor: pointer; }
label:has(:checked) { border-color: var(--link); background: var(--panel); }
small { display: block; }
.wide { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: .6rem .5rem; border-bottom: 1px solid var(--line); text-align: left; vertical-align: top; }
td:first-child { width: 60%; min-width: 16rem; }
td p, section p { margin: .15rem 0; }
.count { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
summary { color: var(--link); cursor: pointer; }
ul { margin: .35rem 0 0; padding-left: 1.1rem; }
section { margin: 1.5rem 0; }
.tag { padding: 0 .5rem; border: 1px solid; border-radius: 1rem; color: var(--quiet); font-size: 12px;
  font-weight: 500; white-space: nowrap; }
.declared, .read-only { color: light-dark(#17693a, #6fd097); }
.partial, .mutating { color: light-dark(#8a5300, #e9b65c); }
.undeclared { color: light-dark(#a82b2b, #f29090); }
@media (max-width: 44rem) {
  thead { display: none; }
  table, tbody { display: block; }
  tr { display: flex; flex-wrap: wrap; gap: .25rem 1rem; padding: .6rem 0; border-bottom: 1px solid var(--line); }
  td { padding: 0; border: 0; overflow-wrap: anywhere; }
  td:first-child { width: 100%; min-width: 0; }
  td[data-hint]::after { content: " " attr(data-hint); color: var(--quiet); }
}
${FILTERS.join(",\n")} { display: none; }
`;
