// The explorer of a run: two orders of one question, side by side.
const modelOf = (state) => data.models.find((model) => model.name === state.model);
const signed = (number) => (number > 0 ? "+" : "") + number.toFixed(3);

function scoreOf(question, state, arm) {
  return question.scores[state.metric]?.[state.model]?.[data.arms.indexOf(arm)] ?? NaN;
}

function gainOf(question, state) {
  return Math.round(1000 * (scoreOf(question, state, state.order) - scoreOf(question, state, state.against))) / 1000;
}

function armMenu(first) {
  return [...new Set([first, ...data.arms])].map((arm) => [arm, arm]);
}

function arranged(questions, state) {
  const sign = { gain: 1, loss: -1 }[state.sort];
  if (!sign) return questions;
  const keyed = questions.map((question) => [sign * gainOf(question, state), question]);
  const measured = keyed.filter(([gain]) => !Number.isNaN(gain)).sort((one, other) => other[0] - one[0]);
  return [...measured, ...keyed.filter(([gain]) => Number.isNaN(gain))].map(([, question]) => question);
}

function badges(parent, question, state) {
  const gain = gainOf(question, state);
  if (question.aside) tag(parent, "set aside", "contradicted");
  if (!Number.isNaN(gain)) add(parent, "span", signed(gain), `change ${gain > 0 ? "better" : gain < 0 ? "worse" : ""}`);
}

function showCitations(parent, sentence, reliance, passages) {
  parent.replaceChildren();
  const cited = sentence.cites.map(([position]) => position);
  const lead = cited.length ? "The selected sentence cites these. Each quotation is the closest in wording, which is no proof of support." : "The selected sentence cites no passage.";
  add(parent, "p", lead, "note");
  for (const [position, span] of sentence.cites) {
    const line = passages[position].refer(parent, span);
    if (reliance) tag(line, reliance[position] >= RELIED_ON ? `relied on: ${reliance[position].toFixed(3)}` : "not relied on");
    if (!span) add(parent, "p", "This passage shares no word with the sentence.", "note");
  }
  noteInvalid(parent, sentence.invalid);
  for (const [position, score] of reliedOn(reliance ?? {}).filter(([position]) => !cited.includes(position))) {
    tag(passages[position].refer(parent), `relied on but not cited: ${score.toFixed(3)}`);
  }
  markPassages(passages, cited, sentence.cites, reliance);
}

function showAnswer(parent, answer, passages) {
  const text = add(parent, "p", "", "answer");
  let done = 0;
  const elements = answer.sentences.map(({ span }) => {
    text.append(excerpt(answer.text, [done, span[0]]));
    done = span[1];
    return add(text, "span", excerpt(answer.text, span), "sentence");
  });
  const notes = [
    !elements.length && "The answer is empty.",
    answer.cut && "The answer was cut off at the limit of answer_tokens.",
    // A server counts in its own tokens, so a run cannot tell which of its answers reached the limit.
    !answer.cut && /[\p{L}\p{N},]$/u.test(answer.text) && "The answer has no final stop, and may have been cut off.",
    answer.added && "The model wrote no citations. These were added where a passage made a sentence much likelier.",
  ];
  for (const note of notes.filter(Boolean)) add(parent, "p", note, "note caveat");
  const check = Object.assign(add(parent, "div", "", "check"), { ariaLive: "polite" });
  const reliance = answer.reliance.length === elements.length ? answer.reliance : [];
  selectable(elements, (place) => showCitations(check, answer.sentences[place], reliance[place], passages));
}

function showOrder(parent, question, state, arm, other) {
  const [order, beside] = [arm, other].map((name) => question.orders[state.model][data.arms.indexOf(name)]);
  const heading = add(parent, "h4", arm);
  if (arm === modelOf(state).inUse) tag(heading, "in use", "role");
  const score = scoreOf(question, state, arm);
  if (!Number.isNaN(score)) add(heading, "small", `${new Map(data.metrics).get(state.metric)}: ${score.toFixed(3)}`);
  const answer = question.answers[order.answer];
  const above = add(parent, "div");
  const list = add(parent, "ol", "", "passages");
  const cited = answer?.sentences.flatMap((sentence) => sentence.cites.map(([position]) => position)) ?? [];
  const passages = order.first.map((place, position) => {
    const passage = showPassage(list, data.passages[question.passages[place]], answer ? `[Doc ${position + 1}] ` : `${position + 1}. `);
    if (question.gold.includes(place)) tag(passage.heading, "gold", "gold");
    if (cited.includes(position)) tag(passage.heading, "cited", "cites");
    if (beside.first.length && !beside.first.includes(place)) tag(passage.heading, "only in this order");
    if (question.retrieved[place] !== position + 1) tag(passage.heading, `retrieved at ${question.retrieved[place]}`);
    if (answer?.unseen.includes(place)) tag(passage.heading, "the model saw only its start");
    return passage;
  });
  if (answer) showAnswer(above, answer, passages);
  else if (!passages.length) add(above, "p", "This order has no result for this question.", "note");
  else if (question.answers.length) add(above, "p", "No answer was written from this order.", "note");
}

function showGold(parent, question, state) {
  const section = add(parent, "details");
  add(section, "summary", `Gold passages (${question.gold.length}), and where each order put them`);
  const list = add(section, "ol", "", "passages");
  question.gold.forEach((place, number) => {
    const source = data.passages[question.passages[place]];
    const { heading } = showPassage(list, source, "");
    if (!question.retrieved[place]) return tag(heading, source.text ? "retrieval missed it" : "not in the corpus", "contradicted");
    for (const arm of new Set([state.against, state.order])) {
      const rank = question.orders[state.model][data.arms.indexOf(arm)].gold[number];
      if (rank) tag(heading, `${arm}: rank ${rank}`);
    }
  });
}

function details(parent, question, state) {
  if (question.aside) add(parent, "p", question.aside, "warning");
  if (!question.orders) {
    const note = add(parent, "p", "The page had no room for this question's passages. This adds them: ", "warning");
    return add(note, "code", `attrirank report RUN --question='${question.id.replaceAll("'", "'\\''")}'`, "command");
  }
  if (question.reference) {
    const reference = add(parent, "details");
    add(reference, "summary", "Reference answer");
    add(reference, "p", question.reference, "answer");
  }
  if (question.gold.length) showGold(parent, question, state);
  const columns = add(parent, "div", "", "columns");
  showOrder(Object.assign(add(columns, "section"), { id: "after" }), question, state, state.order, state.against);
  showOrder(Object.assign(add(columns, "section"), { id: "before" }), question, state, state.against, state.order);
  if (question.answers.some((answer) => answer.reliance.length)) {
    const note = `Reliance is how much less likely a sentence is without a passage, and is shaded from ${RELIED_ON}. It is not support.`;
    add(parent, "p", `${note} It was measured only for answers in ${data.attributed} order.`, "note");
  }
}

const SORTS = [["gain", "Gained most"], ["loss", "Lost most"], ["given", "As given"]];

explore({
  menus: {
    model: () => data.models.map(({ name, label }) => [name, label]),
    order: (state) => armMenu(modelOf(state).order),
    against: (state) => armMenu(modelOf(state).against),
    metric: () => data.metrics,
    sort: () => (data.metrics.length ? SORTS : SORTS.slice(2)),
  },
  listMenus: ["sort", "metric"],
  arranged,
  badges,
  details,
});
