// Unfolds a long text in place. Without this, its link opens the text by itself.

const LONGEST_IN_PLACE = 1_000_000;
const folds = new WeakMap();

async function unfold(link, block) {
  link.setAttribute("aria-busy", "true");
  const text = await fetchText(link.href);
  link.removeAttribute("aria-busy");
  if (text === null || text.length > LONGEST_IN_PLACE) return location.assign(link.href);
  folds.set(link, { excerpt: [...block.childNodes], label: link.textContent });
  block.textContent = text.trimEnd();
  block.classList.remove("folded");
  link.textContent = "Show less";
}

function fold(link, block) {
  const { excerpt, label } = folds.get(link);
  folds.delete(link);
  block.replaceChildren(...excerpt);
  block.classList.add("folded");
  link.textContent = label;
  link.scrollIntoView({ block: "nearest" });
}

async function fetchText(address) {
  try {
    const response = await fetch(address);
    return response.ok ? await response.text() : null;
  } catch {
    return null;
  }
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a.unfold");
  // Live steps are replaced as they change, which would fold the text again.
  if (!link || link.closest("[data-live]") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.hasAttribute("aria-busy")) return;
  (folds.has(link) ? fold : unfold)(link, link.previousElementSibling);
});
