// Loads the model into the runtime (ports/wasm/page.c), and generates one step at a time.
"use strict";

const REWRITE = "Copy the whole folder again, or write it again with “piq-hw firmware”.";
let runtime, model, onBytes, stopped;
let promptRoom = { address: 0, bytes: 0 };

const tell = (kind, fields) => postMessage({ kind, ...fields });
const report = (error) => tell("error", { message: error.message });
// Addresses from 2 GiB up arrive as negative numbers.
const memory = (address, bytes) => new Uint8Array(runtime.memory.buffer, address >>> 0, bytes);

function textAt(address) {
  const rest = memory(address);
  return new TextDecoder().decode(rest.subarray(0, rest.indexOf(0)));
}

function check(status, remedy = "") {
  if (!status) return;
  const cause = textAt(runtime.status_text(status));
  throw new Error(`${cause[0].toUpperCase()}${cause.slice(1)}. ${remedy}`.trim());
}

function reserve(bytes) {
  const address = bytes < 2 ** 32 ? runtime.reserve(bytes) : 0;
  if (!address) throw new Error("This browser has too little memory for the model. Use a smaller one.");
  return address;
}

async function download(name, read) {
  try {
    // Asking the server each time keeps the files of two models from meeting.
    const response = await fetch(name, { cache: "no-cache" });
    if (!response.ok) throw new Error(`status ${response.status}`);
    return await read(response);
  } catch (error) {
    throw new Error(`Cannot load ${name} (${error.message}). ${REWRITE}`);
  }
}

// Straight into the module's memory, so that the image is held once. Gives the bytes that came.
async function receiveImage(response, address) {
  const reader = response.body.getReader();
  let received = 0;
  for (let part; received < model.bytes && !(part = await reader.read()).done; ) {
    const wanted = part.value.subarray(0, model.bytes - received);
    memory(address, model.bytes).set(wanted, received);
    received += wanted.length;
    tell("progress", { ...model, received });
  }
  return received;
}

function begin({ prompt, maxTokens, temperature = 0, topK = 0, topP = 1, seed = 0 }) {
  const text = new TextEncoder().encode(prompt);
  if (text.length > promptRoom.bytes) promptRoom = { address: reserve(2 * text.length), bytes: 2 * text.length };
  memory(promptRoom.address, text.length).set(text);
  const status = runtime.begin(promptRoom.address, text.length, maxTokens, temperature, topK, topP, seed);
  if (runtime.is_too_long(status))
    throw new Error(`The prompt leaves no room in the context of ${model.context} tokens. Shorten it.`);
  check(status);
}

function testItself({ prompt, logits_sha256 }) {
  onBytes = () => {};
  begin({ prompt, maxTokens: 1 });
  do check(runtime.step());
  while (runtime.has_more());
  if (textAt(runtime.logits_sha256()) !== logits_sha256)
    throw new Error(`The self-test failed: the logits are not the reference's. ${REWRITE}`);
}

async function load() {
  model = await download("model.json", (response) => response.json());
  tell("progress", { ...model, received: 0 });
  const code = await download("piq.wasm", (response) => response.arrayBuffer());
  if (!WebAssembly.validate(code))
    throw new Error(`piq.wasm is damaged, or this browser lacks WebAssembly's SIMD. ${REWRITE}`);
  const page = { on_text: (address, bytes) => onBytes(memory(address, bytes)) };
  runtime = (await WebAssembly.instantiate(code, { page })).instance.exports;
  const address = reserve(model.bytes);
  const received = await download("model.piqi", (response) => receiveImage(response, address));
  check(runtime.open_image(address, received), REWRITE);
  check(runtime.start(model.context), "Write the folder again with a smaller --context.");
  testItself(model.self_test);
  tell("ready", model);
}

// Lets messages in. A timer would wait 4 ms, or a second in a hidden tab.
const channel = new MessageChannel();
const pause = () =>
  new Promise((resume) => {
    channel.port1.onmessage = resume;
    channel.port2.postMessage(null);
  });

async function generate(request) {
  // A token may end inside a character.
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  onBytes = (bytes) => tell("text", { text: decoder.decode(bytes, { stream: true }) });
  begin(request);
  let firstToken, lastToken;
  do {
    check(runtime.step());
    lastToken = performance.now();
    if (runtime.token_count() === 1) firstToken = lastToken;
    await pause();
  } while (runtime.has_more() && !stopped);
  const tokens = runtime.token_count();
  tell("text", { text: decoder.decode() });
  tell("done", {
    tokens,
    seconds: (lastToken - firstToken) / 1000,
    stopped: runtime.has_more(),
    full: tokens < request.maxTokens && tokens + runtime.prompt_token_count() === model.context,
    hash: textAt(runtime.logits_sha256()),
  });
}

onmessage = ({ data }) => {
  stopped = data.kind === "stop";
  if (data.kind === "generate") generate(data).catch(report);
};
load().catch(report);
