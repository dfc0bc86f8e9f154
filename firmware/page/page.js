// The controls. The model runs in worker.js, so that they stay alive.
"use strict";

const element = (id) => document.getElementById(id);
const megabytes = (bytes) => `${(bytes / 1e6).toFixed(1)} MB`;
let loaded = false;

function setRunning(running) {
  element("generate").disabled = running || !loaded;
  element("stop").disabled = !running;
}

const handlers = {
  progress({ name, received, bytes }) {
    document.title = element("name").textContent = name;
    Object.assign(element("progress"), { hidden: false, max: bytes, value: received });
    element("status").textContent =
      received < bytes ? `Loading ${megabytes(received)} of ${megabytes(bytes)}.` : "Checking the model.";
  },
  ready({ context }) {
    loaded = element("progress").hidden = true;
    element("status").textContent = `Ready, with a context of ${context} tokens. The self-test passed.`;
    setRunning(false);
  },
  text({ text }) {
    element("text").append(text);
    element("status").textContent = "Generating.";
  },
  done({ tokens, seconds, stopped, full, hash }) {
    const speed = tokens > 1 && seconds > 0 ? `, ${((tokens - 1) / seconds).toFixed(1)} a second` : "";
    const end = stopped ? " Stopped." : full ? " The context is full." : "";
    element("status").textContent = `${tokens} tokens${speed}.${end}`;
    element("hash").textContent = tokens ? `logits_sha256 ${hash}` : "";
    setRunning(false);
  },
  error({ message }) {
    Object.assign(element("error"), { hidden: false, textContent: message });
    element("progress").hidden = true;
    element("status").textContent = "";
    setRunning(false);
  },
};

function generate(worker) {
  const request = { kind: "generate", prompt: element("prompt").value };
  for (const input of document.querySelectorAll("input")) request[input.id] = input.valueAsNumber;
  element("error").hidden = true;
  element("given").textContent = request.prompt;
  element("text").textContent = element("hash").textContent = "";
  element("status").textContent = "Reading the prompt.";
  setRunning(true);
  worker.postMessage(request);
}

if (location.protocol === "file:") {
  handlers.error({
    message:
      "A browser loads no model from a page opened as a file. In this folder, run " +
      "“python3 -m http.server --bind 127.0.0.1”, then open http://127.0.0.1:8000.",
  });
} else {
  const worker = new Worker("worker.js");
  worker.onmessage = ({ data }) => handlers[data.kind](data);
  worker.onerror = () => handlers.error({ message: "worker.js did not start. Serve the whole folder." });
  element("stop").onclick = () => worker.postMessage({ kind: "stop" });
  element("form").onsubmit = (event) => {
    event.preventDefault();
    generate(worker);
  };
}
