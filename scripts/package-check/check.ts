// `npm run test:package`. Installs flashover as a stranger would, in empty folders outside the checkout,
// and uses it there. The tarball holds the working tree, and the git URL names the last commit.
import assert from "node:assert/strict";
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { run } from "../../localstack/commands.ts";
import { cdk, localStackEnvironment } from "../../localstack/deploy.ts";
import { startLocalStack, stopLocalStack } from "../../localstack/instance.ts";

const CHECKOUT = fileURLToPath(new URL("../..", import.meta.url));
const manifest = JSON.parse(readFileSync(join(CHECKOUT, "package.json"), "utf8"));
const TOP_WORDS = '[["to",3],["be",2]]\n';

/** The oldest and newest versions that the package claims to work with. One install tries each. */
const OLDEST = {
  compiler: ["typescript@5.4", "@types/node@20.11"],
  peers: Object.entries<string>(manifest.peerDependencies).map(
    ([name, range]) => `${name}@${range.slice(1)}`,
  ),
};
const NEWEST = {
  compiler: ["typescript@latest", "@types/node@20"],
  peers: Object.keys(manifest.peerDependencies),
};

/** Someone's new project, with the programs in consumer/. */
class Consumer {
  readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
    cpSync(new URL("consumer", import.meta.url), folder, { recursive: true });
    writeFileSync(join(folder, "package.json"), "{}");
  }

  /** Runs a command with nothing in its environment that points at the checkout. */
  run(command: string, args: string[], variables = {}): string {
    const inherited = Object.entries(localStackEnvironment()).filter(
      ([name]) => !/^(npm|FLASHOVER)_/.test(name),
    );
    const PATH = process.env.PATH!.split(":").filter((folder) => !folder.includes("node_modules/.bin"));
    const env = { ...Object.fromEntries(inherited), PATH: PATH.join(":"), ...variables };
    return run(command, args, { cwd: this.folder, env });
  }

  npx(...args: string[]): string {
    return this.run("npx", ["--no", "--", ...args]);
  }

  install(...packages: string[]): void {
    this.run("npm", ["install", "--no-audit", "--no-fund", ...packages]);
  }
}

function step<T>(title: string, action: () => T): T {
  console.log(`  ${title}`);
  return action();
}

function checkLocalUse(consumer: Consumer, compiler: string[]): void {
  step("installs no CDK", () => {
    for (const peer of Object.keys(manifest.peerDependencies)) {
      assert(!existsSync(join(consumer.folder, "node_modules", peer)), `${peer} was installed`);
    }
  });
  for (const program of ["word-count.mjs", "word-count.cjs"]) {
    step(`runs ${program}`, () => assert.equal(consumer.run("node", [program]), TOP_WORDS));
  }
  step("runs word-count.mts through the command line", () => {
    assert.match(consumer.npx("flashover", "--help"), /doctor/);
    assert.equal(consumer.npx("flashover", "run", "word-count.mts"), TOP_WORDS);
  });
  step(`compiles word-count.mts with ${compiler[0]}, and runs the output`, () => {
    consumer.install(...compiler);
    compile(consumer, "word-count.mts", "--outDir", "compiled");
    assert.equal(consumer.run("node", ["compiled/word-count.mjs"]), TOP_WORDS);
  });
}

function checkDeployments(consumer: Consumer, peers: string[]): void {
  step(`type-checks a CDK app with ${peers.join(" and ")}`, () => {
    consumer.install("aws-cdk", ...peers);
    // CDK's own declarations are not ours to check.
    compile(consumer, "app-types.mts", "--noEmit", "--skipLibCheck");
  });
  for (const app of ["node app.mjs", "node app.cjs", "flashover-stack"]) {
    step(`deploys with --app "${app}", and runs word count there`, () => {
      const name = `package-check-${process.pid}`;
      const options = ["--no-notices", "--app", app, "-c", `name=${name}`, "-c", "concurrency=2"];
      consumer.npx("cdk", "deploy", "--require-approval=never", ...options);
      try {
        const onLambda = { FLASHOVER_BACKEND: "lambda", FLASHOVER_FUNCTION: name };
        assert.equal(consumer.run("node", ["word-count.mjs"], onLambda), TOP_WORDS);
        consumer.run("npx", ["--no", "flashover", "doctor"], onLambda);
      } finally {
        consumer.npx("cdk", "destroy", "--force", ...options);
      }
    });
  }
}

/** `"module": "commonjs"` makes TypeScript 5 ignore the package's `exports`. */
function checkCommonJsTypes(consumer: Consumer): void {
  step('type-checks both entry points with "module": "commonjs"', () => {
    const program = 'export { Context } from "flashover"; export { Flashover } from "flashover/cdk";';
    writeFileSync(join(consumer.folder, "legacy.ts"), program);
    compile(consumer, "legacy.ts", "--module", "commonjs", "--noEmit", "--skipLibCheck");
  });
}

function compile(consumer: Consumer, ...args: string[]): void {
  consumer.npx("tsc", "--strict", "--module", "nodenext", "--target", "es2022", "--types", "node", ...args);
}

const workspace = mkdtempSync(join(tmpdir(), "flashover-package-"));
const startedLocalStack = await startLocalStack();
try {
  console.log("The package");
  const tarball = join(workspace, `${manifest.name}-${manifest.version}.tgz`);
  step("packs", () => run("npm", ["pack", "--pack-destination", workspace], { cwd: CHECKOUT }));
  step("passes publint", () =>
    run("npx", ["--no", "publint", "run", tarball, "--strict"], { cwd: CHECKOUT }),
  );
  cdk(["bootstrap"]);

  const commit = run("git", ["rev-parse", "HEAD"], { cwd: CHECKOUT }).trim();
  const installs = [
    { name: "tarball", source: tarball, versions: OLDEST },
    { name: "git", source: `git+${pathToFileURL(CHECKOUT)}#${commit}`, versions: NEWEST },
  ];
  for (const { name, source, versions } of installs) {
    console.log(`From ${source}`);
    const consumer = new Consumer(join(workspace, name));
    step("installs", () => consumer.install(source));
    checkLocalUse(consumer, versions.compiler);
    checkDeployments(consumer, versions.peers);
    if (versions === OLDEST) checkCommonJsTypes(consumer);
  }
  console.log("Every check passed.");
} finally {
  if (startedLocalStack) await stopLocalStack();
  rmSync(workspace, { recursive: true, force: true });
}
