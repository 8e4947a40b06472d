// Keeps a page fresh, and adds the theme switch, the copy buttons and `/` for the search box.
"use strict";

const root = document.documentElement;
root.classList.add("scripted");
root.dataset.theme = localStorage.getItem("theme") ?? "";

function switchTheme() {
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)").matches;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : systemIsDark;
  // Coming back to the system's theme means following the system again.
  root.dataset.theme = isDark !== systemIsDark ? "" : isDark ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
}

async function copy(button) {
  const source = button.dataset.copy;
  const text = source ? await (await fetch(source)).text() : button.previousElementSibling.textContent;
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  } catch {
    // Browsers allow it only over HTTPS and on loopback.
    getSelection().selectAllChildren(button.closest(".code, .panel").querySelector("pre"));
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

const controls = (part) => [...part.querySelectorAll("a, button, pre, .scroll")];

// Replaces a part without taking away what its reader has typed, selected, focused or scrolled to.
function replace(part, fresh) {
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && selection.containsNode(part, true);
  const isInUse = (input) => input.value || input === document.activeElement;
  if (isSelected || [...part.querySelectorAll("input:not([type=hidden])")].some(isInUse)) return false;
  const before = controls(part).map((old) => [old === document.activeElement, old.scrollLeft, old.scrollTop]);
  part.replaceChildren(...fresh.childNodes);
  controls(part).forEach((control, index) => {
    const [hadFocus, left, top] = before[index] ?? [];
    if (hadFocus) control.focus({ preventScroll: true });
    if (left || top) control.scrollTo(left, top);
  });
  return true;
}

const shown = new Map();

async function refresh() {
  let page;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(20000) });
    if (response.ok) page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    // Said below.
  }
  document.getElementById("offline").hidden = Boolean(page);
  root.classList.toggle("offline", !page);
  const icon = document.querySelector("link[rel=icon]");
  const href = page?.querySelector("link[rel=icon]").getAttribute("href") ?? "/assets/stalled.svg";
  if (icon.getAttribute("href") !== href) icon.setAttribute("href", href);
  document.title = page?.title ?? "No answer · firstbad";
  for (const fresh of page?.querySelectorAll("[data-live]") ?? []) {
    const [part, html] = [document.getElementById(fresh.id), fresh.innerHTML];
    if (part && shown.get(fresh.id) !== html && replace(part, fresh)) shown.set(fresh.id, html);
  }
}

async function keepFresh() {
  for (;;) {
    const isBusy = document.querySelector(".running");
    await new Promise((wake) => {
      setTimeout(wake, document.hidden ? 30000 : isBusy ? 1000 : 4000);
      document.onvisibilitychange = wake;
    });
    await refresh();
  }
}

addEventListener("DOMContentLoaded", () => {
  Object.assign(document.getElementById("theme"), { hidden: false, onclick: switchTheme });
  document.querySelectorAll("[data-live]").forEach((part) => shown.set(part.id, part.innerHTML));
  if (shown.size) keepFresh();
});

addEventListener("click", ({ target }) => target.matches(".copy, [data-copy]") && copy(target));

addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, select")) {
    event.preventDefault();
    search.focus();
  }
});
