-- The report's frame: a template whose one %s takes the body. It loads nothing and runs no script.

return [[
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>rebatch report</title>
<style>
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1c2330; --faint: #5c6677;
  --rule: #e2e5ea; --good: #1a7f45; --bad: #c22f2f; --held: #96630a; --busy: #2463c7; }
@media (prefers-color-scheme: dark) {
  :root { --page: #14171c; --card: #1d2129; --ink: #e4e7ec; --faint: #98a2b3; --rule: #303642;
    --good: #4cc080; --bad: #f27676; --held: #e0aa45; --busy: #6ea3f5; }
}
body { max-width: 72rem; margin: 0 auto; padding: 1.5rem; background: var(--page); color: var(--ink);
  font: 14px/1.45 system-ui, sans-serif; }
h1 { margin: 0; font-size: 1.4rem; }
h2 { display: flex; flex-wrap: wrap; gap: .2rem .7rem; align-items: baseline; margin: 0 0 .5rem;
  font-size: 1.05rem; overflow-wrap: anywhere; }
h2 .status { margin-left: auto; font-size: .85rem; }
code, pre { font: 12.5px/1.45 ui-monospace, monospace; }
pre { margin: 0; white-space: pre-wrap; overflow-wrap: anywhere; }
header p { margin: .2rem 0 0; }
section { margin-top: 1rem; padding: .9rem 1.1rem; border: 1px solid var(--rule); border-radius: 8px;
  background: var(--card); overflow-x: auto; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: .2rem .5rem; text-align: left; vertical-align: baseline; }
thead th, .faint { color: var(--faint); font-weight: normal; }
tbody { border-top: 1px solid var(--rule); }
tbody th { padding-top: .4rem; font-weight: 600; }
.steps { min-width: 50rem; table-layout: fixed; }
.steps td:first-child { padding-left: 1.3rem; overflow-wrap: anywhere; }
.steps thead th:nth-child(-n+2) { width: 14%; }
.steps thead th:last-child { width: 24%; }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.status { color: var(--tone); font-weight: 600; }
.COMPLETED { --tone: var(--good); }
.FAILED, .orphaned { --tone: var(--bad); }
.STOPPED, .STOPPING { --tone: var(--held); }
.STARTED { --tone: var(--busy); }
.ABANDONED { --tone: var(--faint); }
.track { height: .65rem; padding-right: 3px; border-radius: 3px; background: var(--page); }
.bar { height: 100%; min-width: 3px; border-radius: 3px; background: var(--tone); }
.note { margin: .1rem 0 .3rem; padding: .2rem .6rem; border-left: 3px solid var(--tone); }
details { margin-top: .5rem; }
summary { cursor: pointer; font-weight: 600; }
</style>
</head>
<body>
%s
</body>
</html>
]]
