import { join } from "node:path";
import { Context } from "flashover";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { serveUi } from "../../driver/ui/server.ts";
import { launchChromium } from "../support/chromium.ts";
import { startFlashover } from "../support/command-line.ts";
import { chain, ScriptedEvents, stage } from "../support/scripted-events.ts";
import { folderWith } from "../support/temp-folder.ts";

const MARKUP = "<img src=x onerror=alert(1)>";

let browser;
beforeAll(async () => void (browser = await launchChromium()));
afterAll(() => browser.close());

/** Opens a page, and fails the test if it logs an error, opens a dialog or asks another server for anything. */
async function open(url, options = {}) {
  const page = await browser.newPage(options);
  const surprises = [];
  page.on("pageerror", (error) => surprises.push(error));
  page.on(
    "console",
    (message) => message.text().includes("ERR_CONNECTION") || surprises.push(message.text()),
  );
  page.on("dialog", (dialog) => surprises.push(dialog.message()));
  page.on("request", (request) => request.url().startsWith(url) || surprises.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(surprises).toEqual([]);
  });
  await page.goto(url);
  return page;
}

const eventually = (read) => expect.poll(read, { timeout: 30_000 });
const figure = (page, name) => page.locator(`dt:text-is("${name}") + dd`).textContent();
const rows = (page, card) => page.getByRole("region", { name: card, exact: true }).locator("tbody tr");

function newContext(options) {
  const sc = new Context({ parallelism: 2, ...options });
  onTestFinished(() => sc.stop());
  return sc;
}

function topN(sc) {
  const numbers = Array.from({ length: 5000 }, (_, i) => `${(i * i) % 997} ${i % 13}`);
  return sc
    .textFile(join(folderWith({ "numbers.txt": numbers.join("\n") }), "numbers.txt"), 10)
    .repartition(5)
    .flatMap((line) => line.split(" "))
    .map((word) => [word, 1])
    .reduceByKey((a, b) => a + b)
    .repartition(10)
    .sortByKey(true, 100)
    .map(([word, n]) => [n, word])
    .mapPartitions((pairs) => [...pairs].sort((a, b) => a[0] - b[0]).slice(-100))
    .collect();
}

test("the top-N job appears live as two jobs and nine stages, three of them skipped, and a stage opens", async () => {
  const sc = newContext({ ui: { port: 0 } });
  const page = await open(await sc.uiUrl);
  await page.getByText("No job has run yet").waitFor();
  await topN(sc);

  await eventually(() => rows(page, "Newest first").locator(".status").allTextContents()).toEqual([
    "succeeded",
    "succeeded",
  ]);
  expect([await figure(page, "Stages"), await figure(page, "Stages skipped")]).toEqual(["9", "3"]);

  await page.getByRole("link", { name: /^collect ui\.test\.ts:\d+/ }).click();
  await eventually(() => page.locator(".dag .stage").count()).toBe(5);
  expect(await page.locator(".dag .stage.skipped").count()).toBe(3);
  expect(await page.locator(".dag .shuffle").allTextContents()).toEqual(
    Array(4).fill(expect.stringMatching(/^[\d.]+ k?B$/)),
  );

  await page.locator(".dag .stage.succeeded").first().click();
  await page.getByRole("img", { name: "When each task ran" }).waitFor();
  expect(await figure(page, "Tasks")).toBe("10/10");
  expect(await rows(page, "Tasks").count()).toBe(10);
  expect(await rows(page, "Per task").allTextContents()).toContainEqual(
    expect.stringContaining("Shuffle read"),
  );
});

test("an event log shows a failed task's stack, and names and messages that look like markup stay text", async () => {
  const eventLog = folderWith();
  const sc = newContext({ eventLog, appName: MARKUP });
  const named = sc.range(0, 4, 1, 2).setName(MARKUP).cache();
  await named.count();
  function rejectRecord() {
    throw new RangeError(MARKUP);
  }
  await expect(named.foreach(rejectRecord)).rejects.toThrow(MARKUP);
  await sc.stop();
  const [url] = await startFlashover(["ui", eventLog, "--port", "0"]).says(/http:\S+/);
  const page = await open(url);

  await page.getByRole("link", { name: /^foreach/ }).click();
  expect(await page.locator(".operator.cached strong").textContent()).toBe(MARKUP);
  await page.locator(".dag .stage.failed").click();
  await page.getByRole("heading", { name: `RangeError: ${MARKUP}` }).waitFor();
  expect(await page.locator(".failure pre").textContent()).toMatch(
    /^at .*rejectRecord \(.*ui\.test\.ts:\d+:\d+\)/,
  );
  expect(await page.locator("main img, .app img").count()).toBe(0);

  await page.getByRole("link", { name: "Cache" }).click();
  expect(await rows(page, "Largest first").locator("strong").textContent()).toBe(MARKUP);
  await page.getByRole("link", { name: "Cost" }).click();
  await eventually(() => rows(page, "Busiest stage first").count()).toBe(2);
});

test("100,000 tasks, 20,000 operators and 400 stages each make a small page that fits a phone", async () => {
  const events = new ScriptedEvents();
  const server = await serveUi(events, { appName: "large", contextId: "c1", backend: "lambda" }, { port: 0 });
  onTestFinished(() => server.close());
  events.runJob([stage(0, 100_000, { operators: chain(20_000) })], () => ({ runMs: 20, usd: 1e-6 }), 500);
  events.runJob(Array.from({ length: 400 }, (_, i) => stage(i + 1, 2, { parents: i > 1 ? [1, i] : [] })));

  const page = await open(server.url, { viewport: { width: 390, height: 800 } });
  const landmarks = {
    "job?id=0": "19,994 operators",
    "stage?id=0": "of 100,000",
    "job?id=1&page=9": "Stage 400",
    cost: "Dearest",
  };
  for (const [route, text] of Object.entries(landmarks)) {
    await page.goto(`${server.url}#/${route}`);
    await page.getByText(text).first().waitFor();
    expect(await page.locator("*").count()).toBeLessThan(3000);
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(390);
  }
});
