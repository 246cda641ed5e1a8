"use strict";
const byId = (id) => document.getElementById(id);
const label = byId("label"), promote = byId("promote");
let saving = Promise.resolve(), typing, unsaved = false, counted = Boolean(label?.verdict.value);

function tell(place, text, trouble = false) {
  place.textContent = text;
  place.classList.toggle("trouble", trouble);
}

async function post(form, fields) {
  const sent = fetch(form.getAttribute("action"), { method: "POST", body: JSON.stringify(fields) });
  const answer = await sent.catch(() => { throw Error("sandbox review has stopped."); });
  if (!answer.ok) throw Error(await answer.text());
  return answer.text();
}

const current = () => ({ verdict: label.verdict.value, cause: label.cause.value || null, note: label.note.value });

// One at a time and in order, so that the last change is the label that stands.
function save() {
  clearTimeout(typing);
  saving = saving.then(async () => {
    if (!unsaved) return;
    const fields = current();
    if (!fields.verdict) return tell(byId("status"), "Not saved: give a verdict.", true);
    try {
      byId("annotations").innerHTML = await post(label, fields); // escaped by the server
    } catch (error) {
      return tell(byId("status"), `Not saved: ${error.message}`, true);
    }
    if (!counted) byId("done").textContent++;
    counted = true;
    unsaved = JSON.stringify(fields) !== JSON.stringify(current());
    if (!unsaved) tell(byId("status"), "Saved");
  });
  return saving;
}

label?.addEventListener("input", ({ target }) => {
  if (target.value === "pass" && target.name === "verdict" && label.cause.value !== "case") {
    label.querySelector("[name=cause][value='']").checked = true;
  }
  const { verdict, cause, note } = current();
  unsaved = Boolean(verdict || cause || note);
  tell(byId("status"), unsaved ? "Saving…" : "");
  clearTimeout(typing);
  if (target === label.note) typing = setTimeout(save, 400);
  else save();
});

promote?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = promote.querySelector("button"), said = byId("promoted");
  if (button.disabled) return;
  button.disabled = true;
  tell(said, "Checking the key…");
  await save();
  try {
    tell(said, await post(promote, Object.fromEntries(new FormData(promote))));
    promote.reset();
  } catch (error) {
    tell(said, error.message, true);
  }
  button.disabled = false;
  said.scrollIntoView({ block: "nearest" });
});

function expand(open) {
  sessionStorage.expanded = open;
  byId("expand")?.setAttribute("aria-pressed", open);
  for (const result of document.querySelectorAll(".timeline details")) result.open = open;
}
expand(sessionStorage.expanded === "true");
byId("expand")?.addEventListener("click", () => expand(sessionStorage.expanded !== "true"));

// After a mouse click, the arrow keys must scroll and not change the verdict.
label?.addEventListener("click", ({ target, detail }) => detail && target.type === "radio" && target.blur());

// Nothing that was typed is left behind.
addEventListener("click", async (event) => {
  const link = event.target.closest("a");
  if (!link || !unsaved) return;
  event.preventDefault();
  await save();
  if (!unsaved) location.assign(link.href);
});
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());

addEventListener("keydown", (event) => {
  const { target, key } = event, chord = event.ctrlKey || event.metaKey;
  if (target.matches("textarea, .field input")) {
    if (key === "Escape") target.blur();
    if (key === "Enter" && chord) {
      target.form === promote ? promote.requestSubmit() : label.querySelector("a").click();
    }
    return;
  }
  if (chord || event.altKey || (key === "Enter" && target.matches("a, button, summary"))) return;
  const control = [...document.querySelectorAll("[data-key]")].find((one) => one.dataset.key === key.toLowerCase());
  if (!control) return;
  event.preventDefault();
  if (event.repeat) return; // a held key must not label trials that nobody has read
  control.matches("textarea") ? control.focus() : control.click();
  if (control.matches("[open] > summary")) {
    promote.key.focus();
    promote.scrollIntoView({ block: "nearest" });
  }
});
