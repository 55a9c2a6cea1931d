// Draws the chart of a timeline from the data of timeline_chart.py. A row shows one lane, or several
// neighbouring ones on top of each other. Text from the log is only ever set as text.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const chart = document.getElementById("chart");
const axis = document.getElementById("axis");
const PITCH = 20, LEFT = 250, RIGHT = 30, CHARACTER_WIDTH = 7, PARTS = 16, PHASE_COLOURS = 6,
      MAX_PHASE_KEYS = 12;
const KEYS = {
    life : "running",
    fault : "fault",
    suspect : "suspicion",
    news : "hears of it",
    revoke : "revocation",
    agree : "agreeing",
    shrink : "shrunk",
    checkpoint : "checkpoint",
    stuck : "stuck",
    restart : "restart",
    "host-lost" : "host lost",
    signal : "signal"
};

const phaseNames = new Set(data.spans.filter(span => span[1] === "phase").map(span => span[4]));
const phaseClasses = new Map([...phaseNames ].map((name, index) => [name, `phase-${index % PHASE_COLOURS}`]));
let rowStarts = data.rowStarts;
let view;  // start, end and zero, in seconds
let right; // the pixel at which view.end lies

function add(parent, tag, attributes, text)
{
    const element = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes))
        element.setAttribute(name, value);
    element.textContent = text ?? "";
    return element;
}

function addShape(tag, attributes, explanation)
{
    add(add(chart, tag, attributes), "title", {}, explanation);
}

function duration(seconds, digits = 4)
{
    const size = Math.abs(seconds);
    const [unit, scale] = size >= 1 ? [ "s", 1 ] : size >= 1e-3 ? [ "ms", 1e-3 ] : [ "µs", 1e-6 ];
    return size < 1e-12 ? "0" : `${Number((seconds / scale).toPrecision(digits))} ${unit}`;
}

function xOf(time)
{
    return LEFT + Math.min(Math.max((time - view.start) / (view.end - view.start), 0), 1) * (right - LEFT);
}

function timeAt(x)
{
    return view.start + (x - LEFT) / (right - LEFT) * (view.end - view.start);
}

function isInView(start, end)
{
    return end >= view.start && start <= view.end;
}

function lanesOf(row)
{
    return data.lanes.slice(rowStarts[row], rowStarts[row + 1]);
}

function drawAxis(height)
{
    const span = view.end - view.start;
    const power = 10 ** Math.floor(Math.log10(span / 10));
    const step =
        power * [ 1, 2, 5, 10, 20, 50, 100 ].find(factor => (right - LEFT) * power * factor / span >= 90);
    for (let tick = Math.ceil((view.start - view.zero) / step); view.zero + tick * step <= view.end; tick++) {
        const x = xOf(view.zero + tick * step);
        add(chart, "line", {class : "grid", x1 : x, x2 : x, y1 : 0, y2 : height});
        add(axis, "text", {x, y : 14, "text-anchor" : "middle"}, duration(tick * step, 10));
    }
    add(axis, "text", {x : 0, y : 14}, `Time from ${view.zero ? duration(view.zero) : "the start"}`);
}

function rowName(lanes)
{
    const name = lane => lane.world ? `${lane.world}.${lane.rank}` : lane.rank;
    const hosts = new Set(lanes.map(lane => lane.host));
    const ranks =
        lanes.length > 1 ? `ranks ${name(lanes[0])}–${name(lanes.at(-1))}` : `rank ${name(lanes[0])}`;
    const place = hosts.size > 1 ? `${hosts.size} hosts` : lanes[0].host;
    const failures = lanes.filter(lane => lane.failed).length;
    const failed = !failures ? "" : failures === lanes.length ? "failed" : `${failures} failed`;
    return {ranks, place, failed};
}

// Divides a row into at most PARTS, at the borders of its hosts if it has several.
function divide(row)
{
    const lanes = lanesOf(row).slice(1);
    const borders = lanes.filter(lane => lane.host !== data.lanes[lane.index - 1].host);
    const places = borders.length ? borders : lanes;
    const every = Math.ceil((places.length + 1) / PARTS);
    const added = places.filter((_, index) => (index + 1) % every === 0).map(lane => lane.index);
    rowStarts = [...rowStarts, ...added ].sort((a, b) => a - b);
    draw();
}

function drawRow(row, y)
{
    const lanes = lanesOf(row);
    const {ranks, place, failed} = rowName(lanes);
    const name = (host) => [ranks, host, failed].filter(Boolean).join(", ");
    const room = Math.floor(LEFT / CHARACTER_WIDTH) - name("").length;
    const style = `name ${lanes.length > 1 ? "several" : ""} ${failed ? "failed" : ""}`;
    const label = add(chart, "text", {class : style, x : LEFT - 10, y : y + 4, "text-anchor" : "end"},
                      name(place.length > room ? `${place.slice(0, Math.max(room - 1, 0))}…` : place));
    if (lanes.length > 1)
        label.addEventListener("click", () => divide(row));
    if (row && lanes[0].host !== data.lanes[lanes[0].index - 1].host)
        add(chart, "line",
            {class : "host-border", x1 : 0, x2 : right, y1 : y - PITCH / 2, y2 : y - PITCH / 2});
    const born = lanes.reduce((time, lane) => Math.min(time, lane.born), Infinity);
    const gone = lanes.reduce((time, lane) => Math.max(time, lane.gone), -Infinity);
    if (isInView(born, gone))
        addShape("rect", {
            class : "life",
            x : xOf(born),
            y : y - 7,
            width : Math.max(1, xOf(gone) - xOf(born)),
            height : 14
        },
                 name(place));
}

function drawSpans(yOf, isNew)
{
    for (const [lane, kind, start, end, text] of data.spans) {
        const x = xOf(start), y = yOf[lane], width = Math.max(1, xOf(end) - x);
        const style = kind === "phase" ? `phase ${phaseClasses.get(text)}` : kind;
        if (!isInView(start, end) || !isNew(`${style} ${Math.round(width / 2)}`, x, y))
            continue;
        const height = kind === "phase" ? 14 : 6;
        addShape("rect", {class : style, x, y : y - height / 2, width, height},
                 `${text}, from ${duration(start)} for ${duration(end - start)}`);
        if (kind === "phase" && width > (text.length + 1) * CHARACTER_WIDTH)
            add(chart, "text", {class : "inside", x : x + 3, y : y + 4}, text);
    }
}

function drawMarks(yOf, isNew)
{
    for (const [lane, style, time, text, fromLane, fromTime] of data.marks) {
        const x = xOf(time), y = yOf[lane];
        if (!isInView(time, time) || !isNew(style, x, y))
            continue;
        if (fromLane !== undefined && yOf[fromLane] !== y)
            add(chart, "line", {class : "arrow", x1 : xOf(fromTime), y1 : yOf[fromLane], x2 : x, y2 : y});
        addShape("circle", {class : style, cx : x, cy : y, r : style === "fault" ? 6 : 4},
                 `${duration(time)}, ${text}`);
        if (style === "stuck" && isNew("state", 0, y))
            add(chart, "text", {class : "inside stuck", x : x - 8, y : y + 4, "text-anchor" : "end"},
                data.lanes[lane].stuck);
    }
}

function draw()
{
    const height = rowStarts.length * PITCH;
    const yOf = rowStarts.flatMap((_, row) => lanesOf(row).map(() => (row + 0.5) * PITCH));
    const drawn = new Set(); // a shape that would hide behind its like is left out
    const isNew = (style, x, y) => drawn.size < drawn.add(`${style} ${Math.round(x / 2)} ${y}`).size;
    chart.replaceChildren();
    axis.replaceChildren();
    chart.style.height = `${height}px`;
    right = Math.max(chart.clientWidth - RIGHT, LEFT + 200);
    drawAxis(height);
    rowStarts.forEach((first, row) => drawRow(row, yOf[first]));
    drawSpans(yOf, isNew);
    for (const [style, time, text] of data.rules)
        if (isInView(time, time))
            addShape("line", {class : style, x1 : xOf(time), x2 : xOf(time), y1 : 0, y2 : height}, text);
    drawMarks(yOf, isNew);
}

function show(start, end, zero = view.zero)
{
    view = {start, end : Math.max(end, start + 1e-6, start * (1 + 1e-9)), zero};
    draw();
}

function zoom(factor, centre = (view.start + view.end) / 2)
{
    const [, first, last] = data.views[0];
    show(Math.max(first, centre - (centre - view.start) / factor),
         Math.min(last, centre + (view.end - centre) / factor));
}

function pan(share)
{
    const [, first, last] = data.views[0];
    const by = Math.min(Math.max((view.end - view.start) * share, first - view.start), last - view.end);
    show(view.start + by, view.end + by);
}

function addControls()
{
    const button = (name, act) => add(document.getElementById("views"), "button", {}, name).onclick = act;
    const key = (style, name) => add(document.getElementById("keys"), "span", {class : `key ${style}`}, name);
    for (const [name, ...times] of data.views)
        button(name, () => show(...times));
    button("Zoom in", () => zoom(2));
    button("Zoom out", () => zoom(0.5));
    button("Earlier", () => pan(-0.5));
    button("Later", () => pan(0.5));
    if (rowStarts.length < data.lanes.length)
        button("Join lanes", () => {
            rowStarts = data.rowStarts;
            draw();
        });
    const used =
        new Set([...data.spans, ...data.marks ].map(each => each[1]).concat(data.rules.map(rule => rule[0])));
    for (const [style, name] of Object.entries(KEYS))
        if (style === "life" || used.has(style))
            key(style, name);
    for (const [name, style] of [...phaseClasses].slice(0, MAX_PHASE_KEYS))
        key(style, `phase ${name}`);
}

function pointerX(event)
{
    return Math.min(event.clientX - chart.getBoundingClientRect().left, right);
}

function selectByDragging(press)
{
    const first = pointerX(press);
    if (first < LEFT || press.button)
        return;
    const box = add(chart, "rect", {class : "selection", y : 0, height : "100%"});
    const ends = event => [first, Math.max(pointerX(event), LEFT)].sort((a, b) => a - b);
    chart.setPointerCapture(press.pointerId);
    chart.onpointermove = event => {
        const [from, to] = ends(event);
        box.setAttribute("x", from);
        box.setAttribute("width", to - from);
    };
    chart.onpointerup = event => {
        const [from, to] = ends(event);
        chart.onpointermove = chart.onpointerup = null;
        box.remove();
        if (to - from > 4)
            show(timeAt(from), timeAt(to));
    };
}

function zoomByWheel(event)
{
    if (!event.ctrlKey)
        return;
    event.preventDefault();
    zoom(event.deltaY < 0 ? 1.25 : 0.8, timeAt(Math.max(pointerX(event), LEFT)));
}

chart.addEventListener("pointerdown", selectByDragging);
chart.addEventListener("wheel", zoomByWheel, {passive : false});
window.addEventListener("resize", draw);
addControls();
show(...data.views[0].slice(1));
