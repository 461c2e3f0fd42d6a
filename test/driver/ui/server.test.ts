import { once } from "node:events";
import { get } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { serveUi } from "../../../driver/ui/server.ts";
import { ScriptedEvents, stage } from "../../support/scripted-events.ts";

async function serve(options = { port: 0 }, events = new ScriptedEvents()) {
  const server = await serveUi(events, { appName: "test", contextId: "c1", backend: "local" }, options);
  onTestFinished(() => server.close());
  return new URL(server.url);
}

test("the page is served on loopback, and may load nothing from elsewhere", async () => {
  const url = await serve();
  const response = await fetch(url);
  expect(url.hostname).toBe("127.0.0.1");
  expect(response.headers.get("content-security-policy")).toMatch(
    /^default-src 'none';(?!.*(unsafe|http|\*))/,
  );
  expect(await response.text()).toContain('src="main.js"');
});

test("a job shows while it runs", async () => {
  const events = new ScriptedEvents();
  const url = await serve({ port: 0 }, events);
  events.startJob([stage(0, 2)], "count");
  const { view } = await (await fetch(`${url}api/jobs`)).json();
  expect(view.jobs.rows).toMatchObject([{ name: "count", status: "running", done: 0, partitions: 2 }]);
});

test.each([
  ["localhost:9999", 200],
  ["other.example", 403],
  ["localhost.other.example", 403],
  ["127.0.0.1.other.example:4040", 403],
])("a request with Host %s gets %i", async (host, status) => {
  const url = await serve();
  const [response] = await once(get(`${url}api/jobs`, { headers: { host } }), "response");
  expect(response.resume().statusCode).toBe(status);
});

test.each(["..%2fcli.js", "api/constructor", "api/job?id=7", "api/jobs?app=other"])(
  "%s is not found",
  async (path) => {
    expect((await fetch(`${await serve()}${path}`)).status).toBe(404);
  },
);

test("two contexts can both serve a UI, but a port that was asked for and is taken is an error", async () => {
  const [first, second] = [await serve({}), await serve({})];
  expect(first.port).not.toBe(second.port);
  await expect(serve({ port: Number(first.port) })).rejects.toThrow(`cannot use port ${first.port}`);
});
