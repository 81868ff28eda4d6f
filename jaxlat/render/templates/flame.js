((report) => {
  const calls = JSON.parse(report.querySelector("#flame-data").textContent);
  const box = report.querySelector("#flame");
  const detail = report.querySelector("#flame-detail");
  const buttons = report.querySelectorAll("#flame-controls button");
  const ROW = 24;

  const folded = new Set();
  const node = (frame, parent) => ({ frame, parent, values: [0, 0, 0, 0], children: new Map() });

  // A folded package's frames, however many follow each other, become one.
  function build() {
    const top = node(null, null);
    const placed = [];
    for (const [caller, own, values] of calls) {
      const outer = caller === null ? top : placed[caller];
      const frame = folded.has(own[3]) ? [own[3], null, own[3], own[3]] : own;
      const key = frame.join("\n");
      let at = outer;
      if (frame === own || outer.frame?.[3] !== own[3]) {
        if (!outer.children.has(key)) outer.children.set(key, node(frame, outer));
        at = outer.children.get(key);
      }
      placed.push(at);
      for (; at; at = at.parent) values.forEach((value, i) => (at.values[i] += value));
    }
    return top;
  }

  let root = build();
  let metric = Math.max(root.values.findIndex((value) => value > 0), 0);
  let focus = root;

  for (const name of new Set(calls.map(([, frame]) => frame[3]).filter(Boolean))) {
    const button = document.createElement("button");
    button.textContent = `fold ${name}`;
    button.setAttribute("aria-pressed", false);
    button.onclick = () => {
      if (!folded.delete(name)) folded.add(name);
      button.setAttribute("aria-pressed", folded.has(name));
      focus = root = build();
      draw();
    };
    report.querySelector("#flame-packages").append(button);
  }

  function amount(value) {
    if (metric === 3) return `${value.toLocaleString("en")} operations`;
    return value >= 1 ? `${value.toFixed(2)} s` : `${(value * 1000).toFixed(1)} ms`;
  }

  function place(at, left, width, depth) {
    const [file, line, name, library] = at.frame ?? [];
    const share = ((100 * at.values[metric]) / root.values[metric]).toFixed(1);
    const cell = document.createElement("button");
    const atLine = /^cell \d+$/.test(file) ? `, line ${line}` : `:${line}`;
    const label = line === null ? name : `${name} ${file?.split("/").pop()}${atLine}`;
    const title = line === null ? name : `${file}${atLine} in ${name}`;
    cell.textContent = at.frame ? label : `all: ${amount(at.values[metric])}`;
    cell.title = `${at.frame ? title : "all"}: ${amount(at.values[metric])} (${share}%)`;
    const hue = [...(name ?? "")].reduce((sum, letter) => sum + letter.charCodeAt(0), 0) % 40;
    const colour = at.frame ? `hsl(${[15, 170, 90, 230][metric] + hue} ${library ? 25 : 75}% 76%)` : "#cfd4da";
    cell.style.cssText = `left:${left}%;width:${width}%;top:${depth * ROW}px;background:${colour}`;
    cell.onclick = () => { focus = at; draw(); };
    cell.onmouseenter = cell.onfocus = () => (detail.textContent = cell.title);
    box.append(cell);
  }

  // Returns the number of rows down to the deepest frame drawn.
  function descend(at, left, width, depth) {
    place(at, left, width, depth);
    let rows = depth + 1;
    for (const child of [...at.children.values()].sort((a, b) => b.values[metric] - a.values[metric])) {
      const share = (width * child.values[metric]) / at.values[metric];
      if (!(share >= 0.15)) break;
      rows = Math.max(rows, descend(child, left, share, depth + 1));
      left += share;
    }
    return rows;
  }

  function draw() {
    box.replaceChildren();
    const above = [];
    for (let at = focus.parent; at; at = at.parent) above.unshift(at);
    above.forEach((at, depth) => place(at, 0, 100, depth));
    box.style.height = `${descend(focus, 0, 100, above.length) * ROW}px`;
    buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === metric));
  }

  buttons.forEach((button, i) => {
    button.disabled = !(root.values[i] > 0);
    button.onclick = () => { metric = i; focus = root; draw(); };
  });
  draw();
})(document.getElementById("{{ root }}"));
