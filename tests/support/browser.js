// Debian's Chromium, headless, over its DevTools protocol on the loopback.
import { assert } from "@std/assert";
import { findProgram } from "../../lib/process/programs.ts";
import { PATH, until } from "./fleet.js";

export const NEEDS_CHROMIUM = { ignore: !findProgram("chromium", PATH, "/") };

/** Opens a file. `requests` has the address of all that the page loaded. */
export async function openPage(fleet, file) {
  const profile = `${fleet.root}/chromium`;
  const browser = fleet.start([
    ...["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"],
    ...["--no-first-run", "--remote-debugging-port=0", `--user-data-dir=${profile}`, "about:blank"],
  ], { program: ["chromium"], parse: false, env: { TMPDIR: fleet.root } });
  const address = await until(async () => {
    const text = await Deno.readTextFile(`${profile}/DevToolsActivePort`).catch(() => "");
    return text.includes("/devtools") && `ws://127.0.0.1:${text.trim().replace("\n", "")}`;
  });
  const socket = new WebSocket(address);
  await new Promise((resolve) => socket.onopen = resolve);
  const answers = [];
  const requests = [];
  socket.onmessage = ({ data }) => {
    const { id, method, params, result, error } = JSON.parse(data);
    if (method === "Network.requestWillBeSent") requests.push(params.request.url);
    answers[id]?.(error ? Promise.reject(new Error(error.message)) : result);
  };
  const call = (method, params, sessionId) =>
    new Promise((resolve) =>
      socket.send(JSON.stringify({ id: answers.push(resolve) - 1, method, params, sessionId }))
    );
  const { targetId } = await call("Target.createTarget", { url: "about:blank" });
  const { sessionId } = await call("Target.attachToTarget", { targetId, flatten: true });
  const send = (method, params) => call(method, params, sessionId);

  const page = {
    requests,
    /** The value of an expression in the page. */
    async ask(expression) {
      const { result, exceptionDetails } = await send("Runtime.evaluate", {
        expression,
        returnByValue: true,
      });
      assert(!exceptionDetails, result.description);
      return result.value;
    },
    async view(width, scheme) {
      const metrics = { width, height: 900, deviceScaleFactor: 1, mobile: false };
      await send("Emulation.setDeviceMetricsOverride", metrics);
      await send("Emulation.setEmulatedMedia", {
        features: [{ name: "prefers-color-scheme", value: scheme }],
      });
    },
    async press(key) {
      const codes = {
        Tab: { windowsVirtualKeyCode: 9 },
        Enter: { windowsVirtualKeyCode: 13, text: "\r" },
      };
      for (const type of ["keyDown", "keyUp"]) {
        await send("Input.dispatchKeyEvent", { type, key, ...codes[key] });
      }
    },
    /** A PNG of the page's top, of at most this height. */
    async screenshot(most = 4000) {
      const [width, height] = await page.ask("[innerWidth, document.documentElement.scrollHeight]");
      const clip = { x: 0, y: 0, width, height: Math.min(height, most), scale: 1 };
      const { data } = await send("Page.captureScreenshot", { clip, captureBeyondViewport: true });
      return Uint8Array.fromBase64(data);
    },
    async [Symbol.asyncDispose]() {
      const closed = new Promise((resolve) => socket.onclose = resolve);
      call("Browser.close");
      await Promise.all([closed, browser.done]);
    },
  };
  await send("Network.enable");
  await send("Page.navigate", { url: `file://${file}` });
  await until(() =>
    page.ask('location.protocol === "file:" && document.readyState === "complete"')
  );
  return page;
}
