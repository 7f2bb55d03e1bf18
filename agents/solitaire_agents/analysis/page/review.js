// Steps through the game. The address names the move that is shown.
const game = JSON.parse(byId("data").textContent), last = game.frames.length - 1;
const percent = (chance) => `${(100 * chance).toFixed(1)}%`;
const addressOf = (move) => `#move-${move + 1}`;
const hasAddress = location.protocol !== "about:"; // In a notebook's frame, Back belongs to the notebook.
let shown = 0;

function show(move) {
  shown = Math.max(0, Math.min(last, move));
  const frame = game.frames[shown], verdict = game.verdicts[shown] ?? { remark: `${game.outcome}.` };
  const where = shown < last ? `Move ${shown + 1} of ${last}` : "The end";
  drawBoard(game.places, frame);
  emptied("arrows");
  byId("where").textContent = `${where}: ${percent(game.chances[shown])} to win`;
  byId("remark").textContent = verdict.remark;
  tellMove("played", "Played", verdict.played);
  tellMove("better", "Better", verdict.better);
  listChoices(frame.moves);
  for (const end of ["x1", "x2"]) marker.setAttribute(end, shown);
}

function goTo(move) {
  show(move);
  if (hasAddress) location.hash = addressOf(shown);
}

function showAddressed() {
  show((parseInt(location.hash.replace(/^#move-/i, ""), 10) || 1) - 1);
}

function tellMove(kind, label, move) {
  const line = emptied(kind);
  if (!move) return;
  add(line, "b", {}, label);
  line.append(` ${move.words}`);
  if (move.route) markMove(game.places, kind, move.route);
}

function listChoices(moves) {
  const rows = emptied("moves");
  byId("choices").hidden = !moves.length;
  byId("choice").textContent = `The choices for move ${shown + 1}`;
  for (const [words, chance, wasPlayed] of moves) {
    const row = add(rows, "tr", wasPlayed ? { class: "played" } : {});
    add(row, "th", { scope: "row" }, wasPlayed ? `${words} (played)` : words);
    add(row, "td", {}, percent(chance));
    add(row, "td", {}, (100 * (moves[0][1] - chance)).toFixed(1));
  }
}

// Returns the marker of the move that is shown. It is drawn first, so that an error's bar lies over it.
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
    goTo(Math.round(new DOMPoint(event.clientX, event.clientY).matrixTransform(curve.getScreenCTM().inverse()).x));
  };
  return marker;
}

function listRemarks() {
  for (const [kind, remarks] of Object.entries(game.remarks)) {
    byId(kind).hidden = !remarks.length;
    for (const [move, text] of remarks) {
      add(add(byId(kind).querySelector("ul"), "li"), "a", { href: addressOf(move) }, text).onclick = (event) => {
        event.preventDefault();
        goTo(move);
        byId("stage").scrollIntoView({ block: "nearest" });
      };
    }
  }
}

function listen() {
  const steps = { first: () => 0, previous: () => shown - 1, next: () => shown + 1, last: () => last };
  for (const [id, target] of Object.entries(steps)) byId(id).onclick = () => goTo(target());
  document.onkeydown = (event) => {
    const target = steps[{ Home: "first", ArrowLeft: "previous", ArrowRight: "next", End: "last" }[event.key]];
    if (target && !event.altKey && !event.metaKey) {
      event.preventDefault();
      goTo(target());
    }
  };
  window.onhashchange = () => location.hash === addressOf(shown) || showAddressed();
  window.onresize = () => show(shown); // The arrows are measured from the screen.
}

document.title = game.title;
for (const id of ["title", "about", "summary"]) byId(id).textContent = game[id];
const marker = drawCurve();
sizeBoard(game);
listRemarks();
listen();
showAddressed();
