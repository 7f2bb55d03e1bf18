// Steps through the game. The URL's fragment, such as #move-7, says which move is shown.
const last = game.frames.length - 1;
const LABELS = { played: "Played", better: "Better", hindsight: "Wins in hindsight" };
const addressOf = (move) => `#move-${move + 1}`;
const hasAddress = location.protocol !== "about:"; // Inside a notebook's iframe, leave the browser history alone.
let shown = 0;

function show(move) {
  shown = Math.max(0, Math.min(last, move));
  const frame = game.frames[shown];
  tell(emptied("verdict"), frame.verdict);
  drawBoard(game.places, frame);
  emptied("arrows");
  for (const [kind, { action, routes }] of Object.entries(frame.verdict.moves)) {
    // Where the better move also wins in hindsight, one arrow shows both.
    const hasArrow = kind !== "hindsight" || action !== frame.verdict.moves.better?.action;
    for (const route of routes) markMove(game.places, kind, route, hasArrow);
  }
  listChoices(frame.choices);
  for (const end of ["x1", "x2"]) marker.setAttribute(end, shown);
}

// Stepping replaces the current history entry, so Back does not retrace every move. Only jumpTo adds an entry.
function stepTo(move) {
  show(move);
  if (hasAddress) location.replace(addressOf(shown));
}

function jumpTo(move) {
  show(move);
  if (hasAddress) location.hash = addressOf(shown);
}

function showAddressed() {
  show((parseInt(location.hash.replace(/^#move-/i, ""), 10) || 1) - 1);
}

function tell(parent, { where, remark, loss, moves }) {
  add(parent, "p", { class: "where" }, where);
  tellMove(parent, "played", moves.played);
  add(parent, "p", {}, remark);
  tellMove(parent, "better", moves.better);
  if (loss) add(parent, "p", { class: "loss" }, loss);
  tellMove(parent, "hindsight", moves.hindsight);
}

function tellMove(parent, kind, move) {
  if (!move) return;
  const line = add(parent, "p", { class: kind });
  add(line, "b", {}, LABELS[kind]);
  line.append(` ${move.words}`);
}

// Stacks an invisible copy of every move's verdict under the visible one, so the row is always tall enough for the longest.
function sizeVerdict() {
  for (const { verdict } of game.frames) tell(add(byId("verdicts"), "div", { class: "unseen" }), verdict);
}

function listChoices(choices) {
  const rows = emptied("moves");
  byId("choices").hidden = !choices.length;
  byId("choice").textContent = `The choices for move ${shown + 1}`;
  for (const { words, chance, cost, played } of choices) {
    const row = add(rows, "tr", played ? { class: "played" } : {});
    add(row, "th", { scope: "row" }, played ? `${words} (played)` : words);
    add(row, "td", {}, chance);
    add(row, "td", {}, cost);
  }
}

// Draws the win probability chart, and returns the line that marks the current move. Error bars are drawn over that line.
function drawCurve() {
  const curve = byId("curve"), margin = last / 100 || 1;
  curve.setAttribute("viewBox", `${-margin} -0.05 ${last + 2 * margin} 1.1`);
  const marker = add(curve, "line", { class: "marker", y1: -1, y2: 2 });
  add(curve, "polyline", { class: "chance", points: game.chances.map((chance, x) => `${x},${1 - chance}`).join(" ") });
  game.errors.forEach((error, x) => {
    const y1 = 1 - game.chances[x];
    if (error) add(curve, "line", { class: "error", x1: x, x2: x, y1, y2: y1 + error });
  });
  curve.onclick = (event) => {
    stepTo(Math.round(new DOMPoint(event.clientX, event.clientY).matrixTransform(curve.getScreenCTM().inverse()).x));
  };
  return marker;
}

function addLink(parent, move, text) {
  add(parent, "a", { href: addressOf(move), "aria-label": `Go to move ${move + 1}` }, text).onclick = (event) => {
    event.preventDefault();
    jumpTo(move);
    byId("stage").scrollIntoView({ block: "nearest" });
  };
}

function writeSummary() {
  for (const id of ["costliest", "luck"]) {
    byId(id).hidden = !game[id].length;
    for (const [move, ...cells] of game[id]) {
      const row = add(byId(id).querySelector("tbody"), "tr");
      addLink(add(row, "th", { scope: "row" }), move, move + 1);
      for (const cell of cells) add(row, "td", {}, cell);
    }
  }
  byId("hindsight").hidden = !game.hindsight.length;
  add(byId("hindsight"), "h2", {}, game.hindsightHeading);
  for (const sentence of game.hindsight) add(byId("hindsight"), "p", {}, sentence);
  const lostAt = Math.max(0, game.lostAt); // A game that was lost from the start has -1.
  addLink(byId("hindsight"), lostAt, `Go to move ${lostAt + 1}`);
}

function listen() {
  const steps = { first: () => 0, previous: () => shown - 1, next: () => shown + 1, last: () => last };
  for (const [id, target] of Object.entries(steps)) byId(id).onclick = () => stepTo(target());
  byId("down").onclick = () => byId("notes").scrollIntoView();
  document.onkeydown = (event) => {
    const target = steps[{ Home: "first", ArrowLeft: "previous", ArrowRight: "next", End: "last" }[event.key]];
    if (target && !event.altKey && !event.metaKey) {
      event.preventDefault();
      stepTo(target());
    }
  };
  window.onhashchange = () => location.hash === addressOf(shown) || showAddressed();
  window.onresize = () => show(shown); // Redraw the arrows, whose coordinates are in pixels.
}

document.title = game.title;
for (const id of ["title", "about", "summary", "glossary"]) byId(id).textContent = game[id];
const marker = drawCurve();
sizeBoard(game);
sizeVerdict();
writeSummary();
listen();
showAddressed();
