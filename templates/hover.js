// Shows a mark's <title> at once, and on touch too. Without this the browser shows it after a pause.
const tip = document.getElementById("tip");

function show(event) {
  let mark = event.target;
  for (; mark instanceof SVGElement && !mark.dataset.tip; mark = mark.parentNode) {
    const title = mark.querySelector(":scope > title");
    if (title) {
      mark.dataset.tip = title.textContent;
      title.remove();
      break;
    }
  }
  tip.hidden = !(mark instanceof SVGElement);
  if (tip.hidden) return;
  tip.textContent = mark.dataset.tip;
  const beside = (at, size, room) => Math.max(4, at + size + 20 > room ? at - size - 14 : at + 14);
  tip.style.left = beside(event.clientX, tip.offsetWidth, innerWidth) + "px";
  tip.style.top = beside(event.clientY, tip.offsetHeight, innerHeight) + "px";
}

addEventListener("pointermove", show);
addEventListener("pointerdown", show);
addEventListener("scroll", () => (tip.hidden = true), { passive: true });
