// Draws the board at one move of the game, and marks moves on it. The style sheet scales these lengths to fit the screen.
const NO_CARD = 0, FACE_DOWN = -1;
const WIDTH = 64, STEP_X = 74, STEP_Y = 106, CAPTION_ROOM = 4, FACE_DOWN_STEP = 7, FACE_UP_STEP = 27;
const RANKS = " A 2 3 4 5 6 7 8 9 10 J Q K".split(" ");
const SPOKEN_RANKS = { A: "Ace", J: "Jack", Q: "Queen", K: "King" };
const SPOKEN_SUITS = ["clubs", "diamonds", "hearts", "spades"];
const TILES_A_ROW = 11, MOST_PILE_ROWS = 4;
const BOWS = { played: 60, better: 40, hindsight: -40 }, BARB = 11; // In pixels.

const byId = (id) => document.getElementById(id);
const game = JSON.parse(byId("data").textContent);
const rank = (card) => RANKS[card % 16];
const suit = (card) => (game.showsSuits ? "♣♦♥♠"[card >> 4] + "\ufe0e" : ""); // U+FE0E stops the suit being drawn as an emoji.
const colour = (card) => (game.showsSuits && [1, 2].includes(card >> 4) ? "red" : "black");
const spokenSuit = (card) => (game.showsSuits ? ` of ${SPOKEN_SUITS[card >> 4]}` : "");
const spoken = (card) => (SPOKEN_RANKS[rank(card)] ?? rank(card)) + spokenSuit(card);
const fanStep = (card) => (card === FACE_DOWN ? FACE_DOWN_STEP : FACE_UP_STEP);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

// All text goes in through textContent, so nothing in the data can become markup.
function add(parent, tag, attributes = {}, text = "") {
  const element = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function emptied(id) {
  byId(id).replaceChildren();
  return byId(id);
}

// Sizes the board for the longest column and the fullest piles of the whole game, so that its size never changes.
function sizeBoard({ places, frames }) {
  const bottom = ([cards], place) => (places[place].y + 1) * STEP_Y + sum(cards.slice(0, -1).map(fanStep));
  const rows = (frame) => sum(Object.values(frame.piles).map((cards) => cards.length && Math.ceil((cards.length + 2) / TILES_A_ROW)));
  const sizes = {
    width: Math.max(...places.map(({ x }) => x)) * STEP_X + WIDTH,
    height: Math.max(...frames.map((frame) => Math.max(...frame.spots.map(bottom)))) + CAPTION_ROOM,
    rows: Math.min(MOST_PILE_ROWS, Math.max(...frames.map(rows))),
  };
  for (const [name, size] of Object.entries(sizes)) byId("felt").style.setProperty(`--${name}`, size);
}

function drawBoard(places, frame) {
  const board = emptied("board"), piles = emptied("piles");
  frame.spots.forEach(([cards, size], place) => drawSpot(board, places[place], cards, size));
  for (const [name, cards] of Object.entries(frame.piles)) {
    if (cards.length) drawPile(piles, name, cards, frame.playable);
  }
  byId("status").textContent = frame.status + (frame.playable.length ? ". Gold cards are within reach." : "");
}

function drawSpot(board, { name, heading, x, y }, cards, size) {
  const spot = add(board, "li", { style: `--x: ${x * STEP_X}; --y: ${y * STEP_Y}` });
  add(spot, "span", { class: "spoken" }, `${[name, heading].join(" ").trim()}: ${spokenCards(cards, size)}`);
  const drawing = add(spot, "div", { "aria-hidden": true });
  let top = 0;
  for (const card of cards) {
    const look = { [NO_CARD]: "empty", [FACE_DOWN]: "face-down" }[card] ?? colour(card);
    const face = card > NO_CARD ? { "data-card": card, "data-suit": suit(card) } : {};
    add(drawing, "div", { class: `card ${look}`, style: `--y: ${top}`, ...face }, card > NO_CARD ? rank(card) + suit(card) : "");
    top += fanStep(card);
  }
  if (heading) add(drawing, "span", { class: "caption above" }, heading);
  if (size === null) return;
  const caption = add(drawing, "span", { class: "caption below" });
  if (["stock", "waste"].includes(name)) add(caption, "span", { class: `name ${name}` }, name);
  add(caption, "span", { class: "size" }, size);
}

function spokenCards(cards, size) {
  const faceUp = cards.filter((card) => card > NO_CARD).map(spoken);
  const faceDown = cards.filter((card) => card === FACE_DOWN).length;
  if (size) return faceUp.length ? `${faceUp}, in a pile of ${size}` : `${size} face down`;
  return [...(faceDown ? [`${faceDown} face down`] : []), ...faceUp].join(", ") || "empty";
}

function drawPile(piles, name, cards, playable) {
  const pile = add(piles, "div", { "data-pile": name }, `${name[0].toUpperCase()}${name.slice(1)}, top first: `);
  const list = add(pile, "ul");
  for (const card of cards) {
    const isPlayable = playable.includes(card);
    const tile = add(list, "li", { class: `tile ${colour(card)} ${isPlayable ? "playable" : ""}`, "data-card": card });
    add(tile, "span", { "aria-hidden": true }, rank(card) + suit(card));
    add(tile, "span", { class: "spoken" }, spoken(card) + (isPlayable ? ", within reach" : ""));
  }
}

// Outlines the card that moves, and draws an arrow to its destination. A buried card is marked in its pile's list.
function markMove(places, kind, [card, source, target], hasArrow) {
  const spots = byId("board").children, itself = `[data-card="${card}"]`;
  const topOf = (place) => [...spots[place].querySelectorAll(".card")].at(-1);
  const listed = [...byId("piles").children].find((pile) => pile.dataset.pile === places[source].name);
  const moving = spots[source].querySelector(itself) ?? listed?.querySelector(itself) ?? topOf(source);
  moving.dataset.marks = `${moving.dataset.marks ?? ""} ${kind}`.trim();
  if (hasArrow) drawArrow(kind, middleOf(moving), middleOf(topOf(target)));
}

// Returns the point on a card where an arrow starts or ends. The point avoids the card's name, so the name stays readable.
function middleOf(element) {
  const felt = byId("felt").getBoundingClientRect(), box = element.getBoundingClientRect();
  const isCovered = element.nextElementSibling?.matches(".card"), isTile = element.matches(".tile");
  const [across, down] = isTile ? [0.5, 0] : isCovered ? [0.95, 0.15] : [0.5, 0.65];
  return [box.left - felt.left + across * box.width, box.top - felt.top + down * box.height];
}

// Draws a curved arrow. The curve keeps it clear of the captions between two piles, and of the other arrows.
function drawArrow(kind, [fromX, fromY], [toX, toY]) {
  const across = Math.atan2(toY - fromY, toX - fromX) - Math.PI / 2, bow = BOWS[kind];
  const [viaX, viaY] = [(fromX + toX) / 2 + bow * Math.cos(across), (fromY + toY) / 2 + bow * Math.sin(across)];
  const angle = Math.atan2(toY - viaY, toX - viaX), tip = `M${toX},${toY}`;
  const barb = (turn) => `${tip} L${toX - BARB * Math.cos(angle + turn)},${toY - BARB * Math.sin(angle + turn)}`;
  const d = `${tip} Q${viaX},${viaY} ${fromX},${fromY} ${barb(0.5)} ${barb(-0.5)}`;
  for (const look of ["edge", kind]) add(byId("arrows"), "path", { class: look, d });
}
