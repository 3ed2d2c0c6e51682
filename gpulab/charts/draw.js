// Draws the panels that figure.py makes, in a notebook or in a saved page.

// plotly's own double click would go back to the range of the first chart drawn in this place.
const CONFIG = {
  displayModeBar: false,
  doubleClick: "autosize",
  showTips: false,
  typesetMath: false,
};

// As in shapes.py.
const [FONT_SIZE, SMALLEST_FONT, LETTER_WIDTH] = [12, 8, 6.6];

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
    if (width && plot.layout && plot.layout.width !== width) drawPlot(Plotly, plot, plot.panel);
  }).observe(plot);
  return panel;
}

// A label shrinks to fit its box. Below that it goes beside the box, or is left out.
function fitLabels(boxes, { room, spill }, pixels) {
  const sizes = room.map((each) => Math.min(Math.floor(each * pixels), FONT_SIZE));
  boxes.insidetextfont.size = sizes.map((size) => Math.max(size, SMALLEST_FONT));
  if (spill) boxes.textposition = sizes.map((size) => (size < FONT_SIZE ? "outside" : "inside"));
  else boxes.text = boxes.text.map((text, index) => (sizes[index] < SMALLEST_FONT ? "" : text));
}

// Of labels that would run into each other, every second or third is kept.
function thinTicks(axis, pixels) {
  if (!axis.ticktext?.length) return;
  const widest = Math.max(...axis.ticktext.map((text) => text.length)) * LETTER_WIDTH + 6;
  const [first, second] = axis.tickvals.map((at) => (axis.type === "log" ? Math.log10(at) : at));
  const apart = Math.abs((second - first) / (axis.range[1] - axis.range[0])) * pixels;
  const step = Math.ceil(widest / apart) || 1;
  for (const key of ["tickvals", "ticktext"]) axis[key] = axis[key].filter((_, n) => !(n % step));
}

function drawPlot(Plotly, plot, panel) {
  plot.panel = panel;
  // plotly writes into what it is given.
  const { data, layout } = structuredClone(panel.figure);
  layout.width = plot.clientWidth || 800;
  const pixels = layout.width - layout.margin.l - layout.margin.r;
  fitLabels(data[0], panel, pixels);
  thinTicks(layout.xaxis, pixels);
  return Plotly.react(plot, data, layout, CONFIG);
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
    await drawPlot(Plotly, plot, panel);
    plot.removeAllListeners("plotly_click");
    plot.on("plotly_click", ({ points: [point] }) => {
      if (point.curveNumber === 0) onClick(index, point.pointIndex);
    });
  }
}
