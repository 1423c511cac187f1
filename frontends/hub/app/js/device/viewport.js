// Fits the app above the on-screen keyboard, which on iOS covers the page instead of resizing it.

const KEYBOARD_MIN_HEIGHT = 120;

export function followKeyboard() {
  const viewport = window.visualViewport;
  const root = document.documentElement;
  if (!viewport) return;
  const fit = () => {
    const covered = viewport.scale < 1.01 && root.clientHeight - viewport.height > KEYBOARD_MIN_HEIGHT;
    root.classList.toggle("keyboard", covered);
    root.style.setProperty("--visible-height", `${viewport.height}px`);
    root.style.setProperty("--visible-top", `${viewport.offsetTop}px`);
  };
  viewport.addEventListener("resize", fit);
  viewport.addEventListener("scroll", fit);
}
