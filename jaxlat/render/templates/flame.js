(() => {
  const { frames, chains } = JSON.parse(document.getElementById("flame-data").textContent);
  const box = document.getElementById("flame");
  const detail = document.getElementById("flame-detail");
  const buttons = document.querySelectorAll("#flame-controls button");
  const ROW = 24;

  const node = (frame, parent) => ({ frame, parent, values: [0, 0, 0], children: new Map() });
  const root = node(null, null);
  for (const [path, ...values] of chains) {
    let at = root;
    const add = () => values.forEach((value, i) => (at.values[i] += value));
    add();
    for (const index of path) {
      if (!at.children.has(index)) at.children.set(index, node(frames[index], at));
      at = at.children.get(index);
      add();
    }
  }
  let metric = Math.max(root.values.findIndex((value) => value > 0), 0);
  let focus = root;

  function amount(value) {
    if (metric === 2) return `${value.toLocaleString("en")} equations`;
    return value >= 1 ? `${value.toFixed(2)} s` : `${(value * 1000).toFixed(1)} ms`;
  }

  function place(at, left, width, depth) {
    const [file, line, name] = at.frame ?? [];
    const share = ((100 * at.values[metric]) / root.values[metric]).toFixed(1);
    const cell = document.createElement("button");
    cell.textContent = at.frame ? `${name} ${file.split("/").pop()}:${line}` : `all: ${amount(at.values[metric])}`;
    cell.title = `${at.frame ? `${file}:${line} in ${name}` : "all"}: ${amount(at.values[metric])} (${share}%)`;
    const hue = [...(name ?? "")].reduce((sum, letter) => sum + letter.charCodeAt(0), 0) % 40;
    const colour = at.frame ? `hsl(${[15, 170, 230][metric] + hue} 75% 76%)` : "#cfd4da";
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
})();
