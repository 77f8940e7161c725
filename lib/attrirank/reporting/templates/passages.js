// Draws a question's passages, and marks in them what a sentence of its answer cites and relies on.
const RELIED_ON = {{ RELIED_ON }};
const FOLDED_FROM = 240; // characters

// Spans count code points, as Python does.
const excerpt = (text, [start, end]) => Array.from(text).slice(start, end).join("");

function tag(parent, text, className = "") {
  return add(parent, "span", text, `tag ${className}`);
}

function button(parent, text, className, onclick) {
  return Object.assign(add(parent, "button", text, className), { onclick });
}

function showPassage(list, passage, label) {
  const item = add(list, "li");
  const name = `${label}${passage.source || passage.id}`;
  const heading = add(item, "p", "", "heading");
  add(heading, "strong", name);
  if (passage.source && passage.source !== passage.id) add(heading, "span", passage.id, "id");
  const score = add(heading, "span", "", "score");
  const text = add(item, "p", passage.text, "text");
  const toggle = passage.text.length > FOLDED_FROM && button(item, "", "link", () => open(text.classList.contains("folded")));

  function open(isOpen) {
    if (!toggle) return;
    text.classList.toggle("folded", !isOpen);
    Object.assign(toggle, { textContent: isOpen ? "Show less" : "Show all", ariaExpanded: String(isOpen) });
  }

  open(false);
  return {
    heading,
    text: passage.text,
    // A button with its name that leads to it, and perhaps a quotation from it.
    refer(parent, span) {
      const line = add(parent, "p");
      button(line, name, "link", () => {
        open(true);
        Object.assign(item, { tabIndex: -1 }).focus({ preventScroll: true });
        (text.querySelector("mark") ?? item).scrollIntoView({ block: "center" });
      });
      if (span) add(parent, "blockquote", excerpt(passage.text, span));
      return line;
    },
    // What the selected sentence makes of it. A reliance below the threshold gets no shade.
    mark(isCited, spans, reliance, most) {
      item.classList.toggle("cited", isCited);
      item.style.background = reliance >= RELIED_ON ? `rgb(var(--use) / ${0.08 + (0.27 * reliance) / most})` : "";
      score.textContent = reliance === undefined ? "" : `reliance ${reliance.toFixed(3)}`;
      text.replaceChildren();
      let done = 0;
      for (const [start, end] of spans.filter(Boolean).sort((one, other) => one[0] - other[0])) {
        if (end <= done) continue;
        text.append(excerpt(passage.text, [done, start]));
        add(text, "mark", excerpt(passage.text, [Math.max(done, start), end]));
        done = end;
      }
      text.append(excerpt(passage.text, [done]));
    },
  };
}

// `quotes` are [position, span] pairs, and `reliance` has a score by position.
function markPassages(passages, cited, quotes, reliance = {}) {
  const most = Math.max(4 * RELIED_ON, ...Object.values(reliance));
  passages.forEach((passage, position) => {
    const spans = quotes.filter(([own]) => own === position).map(([, span]) => span);
    passage.mark(cited.includes(position), spans, reliance[position], most);
  });
}

// The [position, score] of each passage that a sentence relied on, the highest first.
function reliedOn(reliance) {
  const scores = Object.entries(reliance).map(([position, score]) => [Number(position), score]);
  return scores.filter(([, score]) => score >= RELIED_ON).sort((one, other) => other[1] - one[1]);
}

// Makes the elements a choice of one, by pointer or keyboard, and selects the one at `first`.
function selectable(elements, onSelect, first = 0) {
  const select = (place) => {
    elements.forEach((element, own) => (element.ariaPressed = String(own === place)));
    onSelect(place);
  };
  elements.forEach((element, place) => {
    Object.assign(element, { tabIndex: 0, role: "button", onclick: () => select(place) });
    element.onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      select(place);
    };
  });
  if (elements.length) select(first);
}

function noteInvalid(parent, count) {
  if (count) add(parent, "p", `${count} of its citations ${count === 1 ? "names" : "name"} no passage of the prompt.`, "worse");
}
