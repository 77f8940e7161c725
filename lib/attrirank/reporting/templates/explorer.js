// Finds questions. The page's address holds the whole state, so a link, a reload and Back all show the same.
// Text from a corpus or a model is only ever given to textContent.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const LISTED = 8;

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replaceAll("ı", "i");
const figure = (number) => number.toLocaleString("en");

function matching(search) {
  const words = plain(search).split(/\s+/).filter(Boolean);
  if (!words.length) return data.questions;
  return data.questions.filter((question) => {
    const sources = () => (question.passages ?? []).map((number) => data.passages[number].source);
    question.words ??= plain([question.id, question.text, question.aside ?? "", ...sources()].join("\n"));
    return words.every((word) => question.words.includes(word));
  });
}

// `page` has:
//   menus: for each menu, a function from the choices before it to its [value, label] pairs, the default first;
//   listMenus: the names of the menus that sort or filter the list;
//   arranged(questions, state): those to list, in order;
//   badges(parent, question, state) and details(parent, question, state), which draw.
function explore(page) {
  let address = new URLSearchParams();
  let found, current, state;

  function changed(changes) {
    const next = new URLSearchParams(address);
    for (const [name, value] of Object.entries(changes)) value ? next.set(name, value) : next.delete(name);
    return next;
  }

  function showMenus() {
    state = { search: address.get("search") ?? "" };
    if (byId("search").value !== state.search) byId("search").value = state.search;
    for (const [name, offered] of Object.entries(page.menus)) {
      const options = offered(state);
      state[name] = (options.find(([value]) => value === address.get(name)) ?? options[0])?.[0];
      byId(name).replaceChildren(...options.map(([value, label]) => new Option(label, value)));
      byId(name).value = state[name];
      byId(name).parentElement.hidden = options.length < 2;
    }
  }

  function showList(first) {
    byId("list").replaceChildren();
    for (const question of found.slice(first, first + LISTED)) {
      const link = add(add(byId("list"), "li"), "a");
      link.href = `#${changed({ question: question.id })}`;
      if (question === current) link.ariaCurrent = "true";
      add(link, "span", question.text, "text");
      const line = add(link, "span", "", "badges");
      add(line, "span", question.id, "id");
      page.badges(line, question, state);
    }
    const last = Math.min(first + LISTED, found.length);
    byId("count").textContent = last ? `${figure(first + 1)}–${figure(last)} of ${figure(found.length)}` : "None found";
    Object.assign(byId("previous"), { disabled: !first, onclick: () => showList(first - LISTED) });
    Object.assign(byId("next"), { disabled: last === found.length, onclick: () => showList(last) });
  }

  function show() {
    showMenus();
    found = page.arranged(matching(state.search), state);
    const named = (id) => data.questions.find((question) => question.id === id);
    const exact = found.find((question) => question.id === state.search.trim());
    if (exact) found = [exact, ...found.filter((question) => question !== exact)];
    current = address.has("question") ? named(address.get("question")) : found[0];
    const place = Math.max(0, found.indexOf(current));
    showList(place - (place % LISTED));
    const absent = address.has("question") ? `This page has no question ${address.get("question")}.` : "No question was found.";
    byId("asked").textContent = current?.text ?? absent;
    byId("about").hidden = !current;
    byId("details").replaceChildren();
    if (!current) return;
    byId("name").textContent = `Question ${current.id}`;
    byId("link").href = `#${changed({ question: current.id, search: "" })}`;
    page.details(byId("details"), current, state);
  }

  function choose(changes, remember = true) {
    address = changed(changes);
    history[remember ? "pushState" : "replaceState"](String(address), "", `#${address}`);
    show();
  }

  // An entry of the history keeps its state, even if its address only names a section of the page.
  function follow() {
    const hash = location.hash.slice(1);
    const isNew = history.state === null;
    address = new URLSearchParams(isNew ? (hash.includes("=") ? hash : address) : history.state);
    history.replaceState(String(address), "");
    show();
    if (isNew && hash.includes("=")) {
      byId("asked").focus({ preventScroll: true });
      const { top } = byId("asked").getBoundingClientRect();
      if (top < 0 || top > innerHeight / 2) byId("panel").scrollIntoView();
    }
  }

  // A choice that changes the list shows its first question. Any other keeps the question.
  for (const name of Object.keys(page.menus)) {
    const question = () => (page.listMenus.includes(name) ? "" : current?.id);
    byId(name).onchange = () => choose({ [name]: byId(name).value, question: question() });
  }
  byId("search").oninput = () => choose({ search: byId("search").value, question: "" }, !state.search || address.has("question"));
  addEventListener("popstate", follow);
  follow();
}
