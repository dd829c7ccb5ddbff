// Live updates, keys and the theme. The server renders every page, and nothing here builds markup from text.

const REFRESH_MS = 2000;
const BUSY_REFRESH_MS = 400;
const PATIENCE_MS = 15000;
const REGIONS = ["status", "notices", "main", "basis"];

/**
 * An element that the server always renders on the page.
 * @param {string} id
 * @param {Document} page
 */
const byId = (id, page = document) => /** @type {HTMLElement} */ (page.getElementById(id));
const showKeys = () => /** @type {HTMLDialogElement} */ (byId("keys")).showModal();
/** @param {HTMLFormElement} form */
const fieldsOf = (form) => [...new FormData(form)].map(([name, value]) => [name, String(value)]);

// This runs before the first paint, so that a dark page never flashes white.
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", dataset.theme);
}

/** @param {Document} root */
function localiseTimes(root) {
  for (const element of root.querySelectorAll("time")) {
    const time = new Date(element.dateTime);
    const isToday = time.toDateString() === new Date().toDateString();
    element.textContent = time.toLocaleString([], isToday ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" });
  }
}

/** @param {Node | null} node */
const idOf = (node) => (node instanceof Element ? node.id : "");

/**
 * Makes `current` look like `wanted` while keeping its nodes, and with them the focus, the selection and the scroll.
 * @param {Node} current
 * @param {Node} wanted
 */
function morph(current, wanted) {
  if (!(current instanceof Element && wanted instanceof Element)) {
    if (current.nodeValue !== wanted.nodeValue) current.nodeValue = wanted.nodeValue;
    return;
  }
  if (current.isEqualNode(wanted) || (current.hasAttribute("data-still") && wanted.hasAttribute("data-still"))) return;
  for (const name of current.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) current.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (current.getAttribute(name) !== value) current.setAttribute(name, value);
  }
  const wantedIds = new Set([...wanted.children].map((child) => child.id));
  /** @type {Map<string, Element>} */
  const keyed = new Map();
  for (const child of [...current.children].filter((child) => child.id)) {
    if (wantedIds.has(child.id)) keyed.set(child.id, child);
    else child.remove();
  }
  let next = current.firstChild;
  for (const child of [...wanted.childNodes]) {
    const candidate = idOf(child) ? keyed.get(idOf(child)) : idOf(next) ? null : next;
    const match = candidate?.nodeName === child.nodeName ? candidate : null;
    if (match && match === next) next = next.nextSibling;
    else current.insertBefore(match ?? child, next);
    if (match) morph(match, child);
  }
  while (next) {
    const surplus = next;
    next = next.nextSibling;
    surplus.remove();
  }
}

/**
 * @param {string} address
 * @param {RequestInit} options
 */
async function load(address, options) {
  const response = await fetch(address, options);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!page.getElementById("main")) throw new Error(`the answer has status ${response.status}`);
  localiseTimes(page);
  return page;
}

/** @type {number | undefined} */
let timer;
let latestRequest = 0;

async function refresh() {
  clearTimeout(timer);
  const request = ++latestRequest;
  if (document.hidden) return;
  const page = await load(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => null);
  if (request !== latestRequest) return;
  byId("offline").hidden = page !== null;
  if (page) {
    const focused = document.activeElement;
    for (const id of REGIONS) morph(byId(id), byId(id, page));
    // A row that has moved up the list has lost the focus.
    if (focused instanceof HTMLElement && focused.isConnected && focused !== document.activeElement) {
      focused.focus({ preventScroll: true });
    }
  }
  refreshLater();
}

function refreshLater() {
  timer = setTimeout(refresh, document.querySelector("[aria-busy]:not(#result)") ? BUSY_REFRESH_MS : REFRESH_MS);
}

/** @param {HTMLFormElement} form */
function applyFilters(form) {
  const query = new URLSearchParams(fieldsOf(form).filter(([, value]) => value));
  history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
  refresh();
}

/** @param {HTMLFormElement} form */
async function tryProposal(form) {
  const [button, result] = [byId("try"), byId("result")];
  if (result.hasAttribute("aria-busy")) return;
  const label = button.textContent;
  button.textContent = "Trying…";
  result.setAttribute("aria-busy", "true");
  try {
    const page = await load(form.action, { method: "POST", body: new URLSearchParams(fieldsOf(form)) });
    result.replaceChildren(...(page.getElementById("result") ?? byId("main", page)).childNodes);
  } catch (error) {
    const notice = Object.assign(document.createElement("p"), { className: "notice bad" });
    notice.textContent = `The trial got no answer: ${error instanceof Error ? error.message : error}.`;
    result.replaceChildren(notice);
  }
  button.textContent = label;
  result.removeAttribute("aria-busy");
  result.firstElementChild?.scrollIntoView({ block: "nearest" });
}

/** @param {HTMLElement} button */
async function copyCommand(button) {
  const code = button.parentElement?.querySelector("code");
  if (!code) return;
  // Browsers keep the clipboard from pages that come over plain HTTP. The selection is then left for the reader.
  getSelection()?.selectAllChildren(code);
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(code.textContent);
  button.textContent = "Copied";
}

/** @param {string} selector */
const all = (selector) => [...document.querySelectorAll(selector)].filter((element) => element instanceof HTMLElement);

/** @param {number} step */
function moveRow(step) {
  const rows = all("[data-row]");
  const current = rows.findIndex((row) => row.matches(":focus"));
  rows[Math.max(0, Math.min(rows.length - 1, current + step))]?.focus();
}

/** @type {Record<string, () => void>} */
const KEYS = {
  "/": () => (byId("search") ? byId("search").focus() : location.assign("/jobs#search")),
  "?": showKeys,
  j: () => moveRow(1),
  k: () => moveRow(-1),
  t: switchTheme,
};
let previousKey = "";

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target instanceof HTMLElement && event.target.matches("input, textarea, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const page = previousKey === "g" && all("[data-key]").find((link) => link.dataset.key === event.key);
  const action = page ? () => page.click() : KEYS[event.key];
  previousKey = event.key;
  if (action) {
    event.preventDefault();
    action();
  }
});

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  if (target.id === "theme") switchTheme();
  else if (target.id === "help") showKeys();
  else if (target.matches("[data-copy]")) copyCommand(target);
});

for (const type of ["input", "change"]) {
  document.addEventListener(type, ({ target }) => {
    const form = target instanceof Element && target.closest("#filters");
    if (form instanceof HTMLFormElement) applyFilters(form);
  });
}

document.addEventListener("submit", (event) => {
  if (!(event.target instanceof HTMLFormElement)) return;
  const handler = { filters: applyFilters, proposal: tryProposal }[event.target.id];
  if (handler) {
    event.preventDefault();
    handler(event.target);
  }
});

document.addEventListener("visibilitychange", refresh);
document.addEventListener("DOMContentLoaded", () => {
  localiseTimes(document);
  refreshLater();
});
