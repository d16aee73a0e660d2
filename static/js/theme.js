// Runs before the first paint, so that a chosen theme never flashes.
document.documentElement.dataset.js = "";
try {
  if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
} catch {
  // Storage is blocked: the system's theme applies.
}
