// The worklist's search, order, viewer and print. Each row's last child holds what the viewer needs, as JSON.
"use strict";
const MOST_PRINTED = 100; // scans whose slices go on paper
const $ = (id) => document.getElementById(id);
const rows = [...$("list").tBodies[0].rows];
const texts = new Map();
let shown = rows; // those that the search and the filter leave, in order
let sorted = rows;
let current, scan, slice; // the row with the focus; in the viewer, its details and the slice's place among them

/** Text is only ever added as text. */
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

function setVariables(element, values) {
  for (const [name, value] of Object.entries(values)) element.style.setProperty(`--${name}`, value);
  return element;
}

const detailsOf = (row) => JSON.parse(row.lastElementChild.textContent);
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

// The list

function textOf(row) {
  if (!texts.has(row)) texts.set(row, plain([1, 2, 3, 5].map((cell) => row.cells[cell].textContent).join(" ")));
  return texts.get(row);
}

function narrow() {
  const words = plain($("search").value).split(/\s+/).filter(Boolean);
  const chosen = $("filters").querySelector("[aria-pressed=true]");
  for (const row of rows) {
    const kept = !chosen.dataset.filter || row.dataset.filter === chosen.dataset.filter;
    row.hidden = !kept || !words.every((word) => textOf(row).includes(word));
  }
  shown = sorted.filter((row) => !row.hidden);
  const limits = [chosen.dataset.filter && chosen.firstChild.data.trim(), words.length && `“${$("search").value}”`];
  const named = limits.filter(Boolean).join(", ");
  $("shown").textContent = named && `; showing ${shown.length} of ${rows.length} (${named})`;
  $("nothing").hidden = shown.length > 0;
  point(shown.includes(current) ? current : shown[0]);
}

function sortBy(header) {
  const before = header.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : "descending" in header.firstChild.dataset;
  const compare = new Intl.Collator(undefined, { numeric: true }).compare;
  const keyed = rows.map((row) => {
    const cell = row.cells[header.cellIndex];
    return { row, text: cell.textContent, number: cell.dataset.number };
  });
  const order = (a, b) => (a.number === undefined ? compare(a.text, b.text) : a.number - b.number);
  keyed.sort((a, b) => !a.text - !b.text || (descending ? order(b, a) : order(a, b))); // blanks come last
  sorted = keyed.map(({ row }) => row);
  const body = document.createDocumentFragment();
  $("list").tBodies[0].replaceChildren();
  for (const row of sorted) body.append(row);
  $("list").tBodies[0].append(body);
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const urgent = header.cellIndex === 0 && !descending;
  const by = `Sorted by ${header.textContent.toLowerCase()}, ${header.getAttribute("aria-sort")}`;
  $("order").textContent = urgent ? "Most urgent first" : by;
  $("urgency").hidden = !urgent;
  current = undefined;
  narrow();
}

/** The list is one stop for the Tab key, at this row. */
function point(row) {
  $("list").querySelector("tr[tabindex='0']")?.setAttribute("tabindex", -1);
  current = row;
  row?.setAttribute("tabindex", 0);
}

function move(step) {
  const row = shown[Math.max(0, Math.min(shown.length - 1, shown.indexOf(current) + step))];
  if ($("viewer").open) return row === current || open(row);
  point(row);
  row?.focus();
}

// What the viewer and the paper share

function summary(row, details) {
  const [, status, name, why] = row.cells;
  const badge = make("span", { className: row.className }, ...status.cloneNode(true).childNodes);
  const facts = make("span", { className: "soft" }, details.identifiers);
  const title = make("div", { className: "title" }, badge, make("b", {}, name.textContent), facts);
  return [title, make("p", { className: "why" }, why.textContent)];
}

const layout = (details) => ({
  aspect: details.aspect,
  columns: details.columns,
  rows: Math.ceil(details.captions.length / details.columns),
});
const sides = (details) => details.sides && make("span", { className: "sides" });
const layers = ({ pictures }) => [
  make("img", { src: pictures.sheet, alt: "Key slices" }),
  ...(pictures.map ? [make("img", { src: pictures.map, alt: "Evidence", className: "map" })] : []),
];

function overview(details) {
  const cells = details.captions.map(({ title, position, share }) => {
    const below = make("span", {}, [position, share].filter(Boolean).join(" · "));
    return make("button", { title }, make("span", {}, title), sides(details), below);
  });
  const sheet = setVariables(make("div", { className: "sheet" }, ...layers(details), ...cells), layout(details));
  if (!details.pictures.coronal) return [sheet, make("p", {}, details.examined)];
  const levels = details.levels.map((level) => make("span", { className: "level", style: `top: ${100 * level}%` }));
  const image = make("img", { src: details.pictures.coronal, alt: "Coronal view" });
  const view = make("div", {}, image, sides(details), ...levels);
  return [sheet, make("figure", { className: "coronal" }, view, make("figcaption", {}, details.examined))];
}

const remarks = (details) => details.notes.map((note) => make("p", { className: "soft" }, note));

// The viewer

/** `chosen` is the place of the finding whose evidence is shown. */
function open(row, chosen = 0) {
  point(row);
  scan = detailsOf(row);
  const own = scan.findings[chosen];
  if (own) Object.assign(scan, { chosen, first: own.first, spot: own.spot }).pictures.map = scan.pictures[own.map];
  const buttons = scan.findings.map(({ name, kind, text }, place) => {
    const properties = { className: kind, ariaPressed: place === chosen, onclick: () => open(row, place) };
    return make("button", properties, make("b", {}, name), ` ${text}`);
  });
  $("findings").replaceChildren(...buttons);
  $("findings").hidden = !own || !scan.pictures.map;
  const pictured = Boolean(scan.pictures.sheet);
  $("summary").replaceChildren(...summary(row, scan));
  $("facts").replaceChildren(...remarks(scan));
  $("overview").replaceChildren(...(pictured ? overview(scan) : []));
  $("lens").replaceChildren(...(pictured ? layers(scan) : []));
  $("previous").disabled = row === shown[0];
  $("next").disabled = row === shown.at(-1);
  $("overlay-switch").hidden = !scan.pictures.map;
  $("sides").hidden = !scan.sides;
  $("zoom").checked = false;
  setAbsent(pictured ? "" : "This scan has no pictures.");
  if (pictured) {
    const sheet = $("lens").firstChild;
    sheet.onerror = () => sheet.isConnected && setAbsent($("absent").dataset.moved);
    setVariables($("frame"), layout(scan));
    $("lens").style.transformOrigin = scan.spot.map((share) => `${100 * share}%`).join(" ");
    show(scan.first);
  }
  // On a button, a second Enter would go to another patient.
  const pressed = $("viewer").open && document.activeElement.matches("#viewer nav :enabled");
  if (!$("viewer").open) $("viewer").showModal();
  if (!pressed) $("viewer").focus();
}

function setAbsent(reason) {
  $("absent").textContent = reason;
  $("absent").hidden = !reason;
  for (const id of ["frame", "switches", "overview"]) $(id).hidden = Boolean(reason);
  $("legend").hidden = Boolean(reason) || !scan.captions[0].share;
}

function show(place) {
  if (!scan.captions.length) return;
  slice = Math.max(0, Math.min(scan.captions.length - 1, place));
  const caption = scan.captions[slice];
  const subject = scan.pictures.map && scan.findings[scan.chosen]?.name;
  setVariables($("lens"), { column: slice % scan.columns, row: Math.floor(slice / scan.columns) });
  $("caption").textContent = [caption.title, caption.position, subject].filter(Boolean).join(" · ");
  for (const [selector, chosen] of [["button", slice], [".level", caption.level]]) {
    $("overview").querySelectorAll(selector).forEach((each, at) => (each.ariaCurrent = at === chosen ? "true" : null));
  }
}

function follow(event) {
  const box = $("frame").getBoundingClientRect();
  $("lens").style.transformOrigin = `${event.clientX - box.left}px ${event.clientY - box.top}px`;
}

// Paper

const articles = new Map(); // kept, since a picture that is made anew may not load before the print

function article(row) {
  const details = detailsOf(row);
  const pictures = details.pictures.sheet && make("div", { className: "pictures" }, ...overview(details));
  const subject = details.findings.length ? ` for ${details.findings[0].name}` : "";
  const key = details.pictures.map && make("span", { className: "map" }, `Orange is the model's evidence${subject}. `);
  const notes = make("p", { className: "soft" }, key, details.notes.join(" "));
  if (pictures) pictures.querySelector("img").onerror = () => pictures.replaceWith($("absent").dataset.moved);
  return make("article", {}, ...summary(row, details), pictures, notes);
}

/** The open scan, or else the slices of the scans that are listed. Resolves when their pictures have loaded. */
function preparePaper() {
  const printed = $("viewer").open ? [current] : shown.slice(0, MOST_PRINTED);
  const cut = !$("viewer").open && shown.length > MOST_PRINTED;
  const pages = printed.map((row) => {
    if (!articles.has(row)) articles.set(row, article(row));
    return articles.get(row);
  });
  const note = `The key slices of the first ${MOST_PRINTED} scans follow. Search or filter to print others.`;
  $("paper").replaceChildren(...(cut ? [make("p", {}, note)] : []), ...pages);
  return Promise.allSettled([...$("paper").querySelectorAll("img")].map((image) => image.decode()));
}

const printPage = () => preparePaper().then(() => print());

// Events

const KEYS = {
  list: {
    ArrowDown: () => move(current === document.activeElement ? 1 : 0),
    ArrowUp: () => move(-1),
    Home: () => move(-Infinity),
    End: () => move(Infinity),
    Enter: () => current && open(current),
    "/": () => $("search").select(),
  },
  viewer: {
    ArrowDown: () => move(1),
    ArrowUp: () => move(-1),
    ArrowLeft: () => show(slice - 1),
    ArrowRight: () => show(slice + 1),
    f: () => scan.findings.length && open(current, (scan.chosen + 1) % scan.findings.length),
    o: () => $("overlay").click(),
    z: () => $("zoom").click(),
  },
};

document.addEventListener("keydown", (event) => {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  let action = KEYS[$("viewer").open ? "viewer" : "list"][key];
  if (event.ctrlKey || event.metaKey || event.altKey) action = key === "p" && !event.altKey && !event.shiftKey && printPage;
  else if (event.target === $("search") && !["ArrowDown", "Enter"].includes(key)) return;
  else if (key === "Enter" && event.target.matches("button")) return;
  if (!action) return;
  event.preventDefault();
  action();
});
$("search").oninput = narrow;
$("filters").onclick = (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  for (const each of $("filters").children) each.setAttribute("aria-pressed", each === button);
  narrow();
};
$("list").onclick = ({ target }) => {
  if (target.matches("th button")) sortBy(target.parentElement);
  // A drag that selects an accession number is no click.
  else if (target.closest("tbody tr") && getSelection().isCollapsed) open(target.closest("tr"));
};
$("overview").onclick = ({ target }) => {
  const place = [...$("overview").querySelectorAll("button")].indexOf(target.closest("button"));
  if (place >= 0) show(place);
};
$("frame").onpointermove = follow;
$("frame").onclick = (event) => (follow(event), $("zoom").click());
let wheeled = 0; // a touchpad sends many small steps
$("frame").onwheel = (event) => {
  if (event.ctrlKey || $("viewer").scrollHeight > $("viewer").clientHeight) return;
  event.preventDefault();
  wheeled += event.deltaY;
  if (Math.abs(wheeled) < 50) return;
  show(slice + Math.sign(wheeled));
  wheeled = 0;
};
$("previous").onclick = () => move(-1);
$("next").onclick = () => move(1);
$("close").onclick = () => $("viewer").close();
$("viewer").onclose = () => current.focus();
$("print").onclick = $("print-scan").onclick = printPage;
addEventListener("beforeprint", preparePaper);
matchMedia("print").onchange = (event) => event.matches && preparePaper();
$("list").classList.toggle("no-pacs", rows.every(({ cells }) => !cells[5].textContent && !cells[6].textContent));
point(rows[0]);
