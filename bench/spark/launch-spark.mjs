// Compiles Scala programs against Spark and runs them in one JVM, on every core and on loopback only.
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

const SPARK_VERSION = "4.1.2";
const cache = join(tmpdir(), "spark-peer");

async function run(program, args, options) {
  const { stdout } = await promisify(execFile)(program, args, { maxBuffer: 2 ** 28, ...options });
  return stdout;
}

/** `SPARK_HOME`, or else a copy that micromamba installs on first use. */
async function findSpark() {
  if (process.env.SPARK_HOME) return process.env.SPARK_HOME;
  const prefix = join(cache, "env");
  if (!existsSync(prefix)) {
    console.error(`SPARK_HOME is not set: installing Spark ${SPARK_VERSION} in ${prefix} with micromamba`);
    await run("micromamba", ["create", "-qy", "-p", prefix, "-c", "conda-forge", `pyspark=${SPARK_VERSION}`]);
  }
  const locate = "import importlib.util as u; print(u.find_spec('pyspark').submodule_search_locations[0])";
  return (await run(join(prefix, "bin/python"), ["-c", locate])).trim();
}

async function compile(sparkHome, sources) {
  const hash = createHash("sha256").update(sparkHome);
  for (const source of sources) hash.update(readFileSync(source));
  const jar = join(cache, `${hash.digest("hex").slice(0, 16)}.jar`);
  if (existsSync(jar)) return jar;

  mkdirSync(cache, { recursive: true });
  const partial = `${jar}.${process.pid}.jar`;
  const scalac = ["-cp", join(sparkHome, "jars/*"), "scala.tools.nsc.Main", "-usejavacp", "-nowarn"];
  await run("java", [...scalac, "-d", partial, ...sources]).catch((error) => {
    throw new Error(`Could not compile for Spark, which needs Java 17 or later:\n${error.stdout}`, {
      cause: error,
    });
  });
  renameSync(partial, jar);
  return jar;
}

/** Runs the object `main` of the Scala `sources`, and gives the JSON objects that it printed, one to a line. */
export async function launchSpark({ sources, main, args }) {
  const sparkHome = await findSpark();
  const jar = await compile(sparkHome, sources);
  const options = [
    ["--master", `local[${availableParallelism()}]`],
    ["--driver-memory", "8g"],
    ["--driver-java-options", "-XX:+UseParallelGC"],
    ["--conf", "spark.ui.enabled=false"],
    ["--conf", "spark.log.level=ERROR"],
    ["--class", main],
  ];
  const printed = await run(join(sparkHome, "bin/spark-submit"), [...options.flat(), jar, ...args], {
    cwd: cache,
    env: {
      ...process.env,
      SPARK_HOME: sparkHome,
      SPARK_LOCAL_IP: "127.0.0.1",
      SPARK_LOCAL_HOSTNAME: "localhost",
    },
  });
  return printed
    .split("\n")
    .filter((line) => line.startsWith("{"))
    .map((line) => JSON.parse(line));
}
