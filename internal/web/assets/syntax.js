// Colour for comments, strings, numbers and keywords. A diff has only pieces of a file, so this reads a line at a time,
// and carries nothing over but an open /* comment */.

const keywords = new Set(
  `abstract and as assert async await break case catch chan class const continue def default defer del delete do done elif else end
  enum esac except export extends false False fi final finally fn for from fun func function go if impl implements import in instanceof
  interface is lambda let loop map match mod module mut namespace new nil None not null or override package pass private protected pub
  public raise range return select self static struct super switch then this throw throws trait true True try type typeof undefined
  unless use using val var void when where while with yield`.split(/\s+/),
);

const slashes = String.raw`//.*|/\*.*?(?:\*/|$)`;
const languages = [
  [/\.([cm]?[jt]sx?|go|c|cc|cpp|h|hpp|cs|java|kts?|swift|scala|dart|php|proto|zig|rs)$/, slashes, true],
  [/\.(py|rb|sh|bash|zsh|pl|exs?|nix|tf)$/, "(?<!\\S)#.*", true],
  [/\.(ya?ml|toml|ini|conf)$|(^|\/)(Makefile|Dockerfile)$/, "(?<!\\S)#.*", false],
  [/\.(s?css|less|jsonc?)$/, String.raw`/\*.*?(?:\*/|$)`, false],
  [/\.(sql|lua|hs)$/, "--.*", true],
  [/\.(html?|xml|svg|vue|svelte)$/, "<!--.*?(?:-->|$)", false],
];
const strings = String.raw`"(?:\\.|[^"\\])*"|(?<![\w&<])'(?:\\.|[^'\\])*'|` + "`[^`]*`";
const longestLine = 1000;

// colour wraps the tokens in a diff's table. It only splits text nodes, so text stays text.
export function colour(table, path) {
  const [, comments, hasKeywords] = languages.find(([names]) => names.test(path)) ?? [];
  if (!comments) return;
  const pattern = new RegExp(`(${comments})|(${strings})|(\\b\\d[\\w.]*)|(?<![.\\w$])([A-Za-z_]\\w*)`, "g");
  let inComment = { remove: false, add: false };
  for (const row of table.rows) {
    const cell = row.cells[2];
    if (row.matches(".hunk")) inComment = { remove: false, add: false };
    if (!cell || row.matches(".hunk") || cell.textContent.length > longestLine) continue;
    const sides = Object.keys(inComment).filter((side) => !row.matches(side === "add" ? ".remove" : ".add"));
    const opening = inComment[sides.at(-1)] ? "/*" : "";
    const tokens = [];
    let open = false;
    for (const match of (opening + cell.textContent).matchAll(pattern)) {
      const [token, comment, string, number] = match;
      const kind = comment ? "note" : string ? "string" : number ? "numeral" : hasKeywords && keywords.has(token) && "keyword";
      if (kind) tokens.push({ kind, start: match.index - opening.length, end: match.index - opening.length + token.length });
      open = comment?.startsWith("/*") && !comment.endsWith("*/");
    }
    for (const side of sides) inComment[side] = open;
    wrap(cell, tokens);
  }
}

function wrap(cell, tokens) {
  const walker = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  let offset = 0;
  for (const node of nodes) {
    const { data } = node;
    const pieces = [];
    let done = 0;
    for (const token of tokens) {
      const [start, end] = [Math.max(token.start - offset, 0), Math.min(token.end - offset, data.length)];
      if (start >= end) continue;
      pieces.push(data.slice(done, start), Object.assign(document.createElement("span"), { className: token.kind, textContent: data.slice(start, end) }));
      done = end;
    }
    if (pieces.length && !node.parentElement.matches(".named")) node.replaceWith(...pieces, data.slice(done));
    offset += data.length;
  }
}
