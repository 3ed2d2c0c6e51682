// Draws the panels that figure.py makes, in a notebook or in a saved page.

// plotly's own double click would go back to the range of the first chart drawn in this place.
const CONFIG = {
  displayModeBar: false,
  doubleClick: "autosize",
  showTips: false,
  typesetMath: false,
};

function element(className, text = "") {
  const made = document.createElement("div");
  made.className = className;
  made.textContent = text;
  return made;
}

// One element, so that it moves to the next line whole.
function legend(entries) {
  const made = element("gpulab-legend");
  for (const [name, colour] of entries) {
    made.appendChild(element("gpulab-key", name)).style.setProperty("--colour", colour);
  }
  return made;
}

function emptyPanel(Plotly) {
  const [panel, plot] = [element("gpulab-panel"), element("gpulab-plot")];
  panel.append(element("gpulab-heading"), plot, element("gpulab-note"));
  // JupyterLab builds outputs off screen, and its side bars change their width.
  new ResizeObserver(() => {
    const width = plot.clientWidth;
    if (width && plot.layout && plot.layout.width !== width) Plotly.relayout(plot, { width });
  }).observe(plot);
  return panel;
}

// Redraws in place. `onClick` is told which box of which panel was clicked.
async function drawPanels(Plotly, root, panels, onClick = () => {}) {
  while (root.children.length > panels.length) {
    Plotly.purge(root.lastChild.children[1]);
    root.lastChild.remove();
  }
  while (root.children.length < panels.length) root.append(emptyPanel(Plotly));
  for (const [index, panel] of panels.entries()) {
    const [heading, plot, note] = root.children[index].children;
    heading.replaceChildren(
      element("gpulab-title", panel.title),
      element("gpulab-basis", panel.basis),
      legend(panel.legend),
    );
    note.textContent = panel.note;
    // plotly writes into what it is given.
    const { data, layout } = structuredClone(panel.figure);
    await Plotly.react(plot, data, { ...layout, width: plot.clientWidth || 800 }, CONFIG);
    plot.removeAllListeners("plotly_click");
    plot.on("plotly_click", ({ points: [point] }) => {
      if (point.curveNumber === 0) onClick(index, point.pointIndex);
    });
  }
}
