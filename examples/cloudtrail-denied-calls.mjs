// Who is denied which AWS calls, and since when? Reads CloudTrail's log files.
// Usage: node examples/cloudtrail-denied-calls.mjs s3://my-trail/AWSLogs/123456789012/CloudTrail
import { Context } from "flashover";

const [logs] = process.argv.slice(2);
if (!logs) throw new Error("Usage: cloudtrail-denied-calls.mjs LOGS");

const isDenied = ({ errorCode = "" }) => /AccessDenied|Unauthorized/.test(errorCode);

/** Every session of a role has an ARN of its own, so the role's is the one to count by. */
const callerOf = ({ userIdentity: who }) =>
  who.sessionContext?.sessionIssuer?.arn ?? who.arn ?? who.invokedBy ?? who.accountId;

const sc = new Context();
const denied = await sc
  .jsonFile(logs) // Each file is one document, { "Records": [...] }, and gives its records.
  .filter(isDenied)
  .map((event) => ({
    id: event.eventID,
    time: event.eventTime,
    caller: callerOf(event),
    call: `${event.eventSource.split(".")[0]}:${event.eventName}`,
  }))
  .distinct() // CloudTrail may deliver an event twice.
  .map(({ caller, call, time }) => [
    { caller, call },
    { times: 1, since: time },
  ])
  .reduceByKey((a, b) => ({ times: a.times + b.times, since: a.since < b.since ? a.since : b.since }))
  .map(([who, when]) => ({ ...who, ...when }))
  .takeOrdered(10, ({ times, caller, call }) => [-times, caller, call]);
await sc.stop();

console.table(denied);
