"use strict";
const all = (selector) => [...document.querySelectorAll(selector)];

// The figures are already drawn: the controls only choose which of their parts are shown.
function show() {
  document.body.dataset.x = document.querySelector("[name=x]:checked")?.value ?? "steps";
  document.body.classList.toggle("with-seeds", all("[data-seeds]:checked").length > 0);
  const hidden = new Set(all("[data-entry]:not(:checked)").map((box) => box.dataset.entry));
  const rules = [...hidden].map((key) => `.picture .${key} { display: none !important; }`);
  document.getElementById("hidden-entries").textContent = rules.join("\n");
}

document.addEventListener("change", ({ target }) => {
  if (target.type === "checkbox") {
    const twins = target.dataset.entry ? `[data-entry=${target.dataset.entry}]` : "[data-seeds]";
    for (const box of all(twins)) box.checked = target.checked;
  }
  show();
});
window.addEventListener("pageshow", show); // A browser may restore the controls on reload.

for (const button of all("[data-copy]")) {
  button.addEventListener("click", async () => {
    const text = button.nextElementSibling;
    try {
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(text);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}

// Paper cannot be unfolded.
let folded = [];
window.addEventListener("beforeprint", () => {
  folded = all("details:not([open], .screen)");
  for (const details of folded) details.open = true;
});
window.addEventListener("afterprint", () => {
  for (const details of folded) details.open = false;
});
