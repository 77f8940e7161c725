// The explorer of an audit: an answer's sentences with their verdicts, beside its passages.
const [SOUND, ...FAULTS] = data.verdicts;
const countOf = (question, verdicts) => question.findings.filter(({ verdict }) => verdicts.includes(verdict)).length;

function arranged(questions, state) {
  const kept = state.verdict === "any" ? [...questions] : questions.filter((question) => countOf(question, [state.verdict]));
  return state.sort === "given" ? kept : kept.sort((one, other) => countOf(other, FAULTS) - countOf(one, FAULTS));
}

function badges(parent, question) {
  for (const verdict of countOf(question, FAULTS) ? FAULTS : [SOUND]) {
    const count = countOf(question, [verdict]);
    if (count) tag(parent, `${count} ${verdict}`, verdict);
  }
}

function showSupport(parent, finding, passages) {
  const cites = add(parent, "div", "", "cites");
  add(cites, "h5", finding.cites.length ? "It cites" : "It cites no passage");
  for (const position of finding.cites) passages[position].refer(cites);
  noteInvalid(cites, finding.invalid);
  const evidence = add(parent, "div", "", "evidence");
  const quotes = finding.nearest ? [finding.nearest] : finding.evidence;
  if (quotes.length) add(evidence, "h5", finding.nearest ? "The closest in wording, but not found to support it" : "The evidence");
  for (const [position, span] of quotes) passages[position].refer(evidence, span);
}

function showReliance(parent, finding, passages) {
  const relied = reliedOn(finding.reliance);
  add(parent, "h5", relied.length ? "It relied on (which is not support)" : "It relied on no single passage");
  for (const [position, score] of relied) {
    add(passages[position].refer(parent), "span", `reliance ${score.toFixed(3)}`, "score");
    const sentences = finding.reliedSentences.filter(([own, , part]) => own === position && part >= RELIED_ON);
    for (const [, span, part] of sentences) {
      const source = passages[position].text;
      add(add(parent, "blockquote", excerpt(source, span)), "span", `reliance ${part.toFixed(3)}`, "score");
    }
  }
}

function details(parent, question) {
  const columns = add(parent, "div", "", "columns audit");
  const [left, right] = ["The answer, by sentence", "Its passages"].map((title) => {
    const section = add(columns, "section");
    add(section, "h4", title);
    return section;
  });
  const list = add(right, "ol", "", "passages");
  const passages = question.passages.map((number, position) => {
    const passage = showPassage(list, data.passages[number], `[Doc ${position + 1}] `);
    if (question.findings.some(({ cites }) => cites.includes(position))) tag(passage.heading, "cited", "cites");
    return passage;
  });
  if (!question.findings.length) add(left, "p", "The answer has no sentence to check.", "note");
  const findings = add(left, "ol", "", "findings");
  const sentences = question.findings.map((finding) => {
    const item = add(findings, "li", "", `is-${finding.verdict}`);
    tag(item, finding.verdict, finding.verdict).title = data.meanings[finding.verdict];
    const sentence = add(add(item, "p"), "span", finding.text, "sentence");
    const sides = add(item, "div", "", "sides");
    showSupport(add(sides, "div"), finding, passages);
    if (finding.reliance) showReliance(add(sides, "div", "", "reliance"), finding, passages);
    // A passage is reached with the marks of the sentence that led to it.
    sides.addEventListener("click", () => sentence.click(), true);
    return sentence;
  });
  const select = (place) => {
    const { cites, evidence, nearest, reliance } = question.findings[place];
    markPassages(passages, cites, nearest ? [nearest] : evidence, reliance);
  };
  selectable(sentences, select, Math.max(0, question.findings.findIndex(({ verdict }) => verdict !== SOUND)));
}

explore({
  menus: {
    sort: () => [["faults", "Most faults"], ["given", "As given"]],
    verdict: () => [["any", "any"], ...data.verdicts.map((verdict) => [verdict, verdict])],
  },
  listMenus: ["sort", "verdict"],
  arranged,
  badges,
  details,
});
