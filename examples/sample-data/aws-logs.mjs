// Logs in the layouts in which AWS delivers them.
import { addressOf, AGENTS, asLines, timeInWeek } from "./traffic.mjs";

const ACCOUNT = "123456789012";
const CIPHER = "ECDHE-RSA-AES128-GCM-SHA256";
const ROUTES = [
  "GET /",
  "GET /items/:id",
  "GET /search",
  "POST /cart",
  "GET /orders/:id/items/:id",
  "POST /checkout",
];
const anyAddress = (random) => addressOf(random.below(1 << 24));

export const alb = {
  fact(random, index, records) {
    const rank = random.zipf(ROUTES.length + 1);
    const answered = !random.chance(0.01);
    const status = answered
      ? random.chance(0.02 * rank)
        ? 500
        : random.pick([200, 200, 200, 302, 404])
      : 503;
    const ms = answered ? (rank + 1) * (5 + random.zipf(500)) : undefined;
    return { time: timeInWeek(index / records), route: ROUTES[rank], status, ms };
  },
  entries({ time, route, status, ms }, random) {
    const [method, path] = route.replaceAll(":id", () => random.below(100_000)).split(" ");
    const query = random.chance(0.3) ? `?from=/items/${random.below(100)}` : "";
    const stamp = new Date(time).toISOString().replace("Z", "000Z");
    const [target, targetStatus, durations] =
      ms === undefined
        ? ["-", "-", "-1 -1 -1"]
        : ["10.0.1.7:8080", status, `0.001 ${(ms / 1000).toFixed(3)} 0.000`];
    const fields = [
      `${random.pick(["https", "h2"])} ${stamp} app/shop/50dc6c495c0c9188 ${anyAddress(random)}:${1024 + random.below(60_000)}`,
      `${target} ${durations} ${status} ${targetStatus} ${random.below(900)} ${random.below(90_000)}`,
      `"${method} https://shop.example.com:443${path}${query} HTTP/1.1" "${random.pick(AGENTS)}" ${CIPHER} TLSv1.2`,
      `arn:aws:elasticloadbalancing:eu-west-1:${ACCOUNT}:targetgroup/shop/73e2d6bc24d8a067`,
      `"Root=1-67c5f0a1-${random.letters(24)}" "shop.example.com" "session-reused" 0 ${stamp} "forward" "-" "-"`,
      `"${target}" "${targetStatus}" "-" "-" TID_${random.letters(16)}`,
    ];
    return [fields.join(" ")];
  },
  file: (entries, part) => [
    `2025/03/10/${ACCOUNT}_elasticloadbalancing_eu-west-1_app.shop.50dc6c495c0c9188_20250310T0000Z_10.0.0.4_${part}.log.gz`,
    asLines(entries),
  ],
};

const CLOUDFRONT_FIELDS =
  `date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer)
  cs(User-Agent) cs-uri-query cs(Cookie) x-edge-result-type x-edge-request-id x-host-header cs-protocol cs-bytes
  time-taken x-forwarded-for ssl-protocol ssl-cipher x-edge-response-result-type cs-protocol-version fle-status
  fle-encrypted-fields c-port time-to-first-byte x-edge-detailed-result-type sc-content-type sc-content-len
  sc-range-start sc-range-end`.split(/\s+/);

export const cloudfront = {
  fact(random, index, records) {
    const image = random.zipf(5000);
    const result = random.chance(0.1 * (image % 7))
      ? "Miss"
      : random.pick(["Hit", "Hit", "Hit", "RefreshHit", "Error"]);
    return {
      time: timeInWeek(index / records),
      path: `/images/${image}.jpg`,
      result,
      bytes: 900 + random.below(400_000),
    };
  },
  entries({ time, path, result, bytes }, random) {
    const stamp = new Date(time).toISOString();
    const known = {
      date: stamp.slice(0, 10),
      time: stamp.slice(11, 19),
      "x-edge-location": random.pick(["FRA56-P1", "LHR61-C2", "IAD89-P2"]),
      "sc-bytes": bytes,
      "c-ip": anyAddress(random),
      "cs-method": "GET",
      "cs(Host)": "d111111abcdef8.cloudfront.net",
      "cs-uri-stem": path,
      "sc-status": result === "Error" ? 404 : 200,
      "cs(User-Agent)": encodeURI(random.pick(AGENTS)),
      "x-edge-result-type": result,
      "x-edge-request-id": random.letters(56),
      "cs-protocol": "https",
      "time-taken": (random.below(900) / 1000).toFixed(3),
      "x-edge-response-result-type": result,
    };
    return [CLOUDFRONT_FIELDS.map((name) => known[name] ?? "-").join("\t")];
  },
  file: (entries, part) => [
    `E2QWRUHEXAMPLE.2025-03-10-00.${part}.gz`,
    asLines(["#Version: 1.0", `#Fields: ${CLOUDFRONT_FIELDS.join(" ")}`, ...entries]),
  ],
};

const CALLERS = ["role/web", "role/batch", "user/deploy", "role/reports"].map(
  (name) => `arn:aws:iam::${ACCOUNT}:${name}`,
);
const CALLS = [
  "s3:ListBuckets",
  "kms:Decrypt",
  "ec2:RunInstances",
  "sts:AssumeRole",
  "dynamodb:DescribeTable",
];

function identityOf(arn, random) {
  const [kind, name] = arn.split(":").at(-1).split("/");
  if (kind === "user") return { type: "IAMUser", arn, accountId: ACCOUNT, userName: name };
  return {
    type: "AssumedRole",
    arn: `arn:aws:sts::${ACCOUNT}:assumed-role/${name}/${random.letters(8)}`,
    accountId: ACCOUNT,
    sessionContext: { sessionIssuer: { type: "Role", arn, accountId: ACCOUNT, userName: name } },
  };
}

export const cloudtrail = {
  fact: (random, index, records) => ({
    id: `00000000-0000-4000-8000-${index.toString(16).padStart(12, "0")}`,
    time: new Date(timeInWeek(index / records)).toISOString().replace(".000", ""),
    caller: CALLERS[random.zipf(CALLERS.length + 1)],
    call: random.pick(CALLS),
    denied: random.chance(0.1),
  }),
  entries({ id, time, caller, call, denied }, random) {
    const [service, eventName] = call.split(":");
    const denial = service === "ec2" ? "Client.UnauthorizedOperation" : "AccessDenied";
    const event = JSON.stringify({
      eventVersion: "1.09",
      userIdentity: identityOf(caller, random),
      eventTime: time,
      eventSource: `${service}.amazonaws.com`,
      eventName,
      awsRegion: "eu-west-1",
      sourceIPAddress: anyAddress(random),
      errorCode: denied ? denial : random.chance(0.05) ? "ThrottlingException" : undefined,
      requestParameters: null,
      responseElements: null,
      eventID: id,
      eventType: "AwsApiCall",
      recipientAccountId: ACCOUNT,
    });
    return random.chance(0.05) ? [event, event] : [event];
  },
  file: (entries, part) => [
    `eu-west-1/2025/03/10/${ACCOUNT}_CloudTrail_eu-west-1_20250310T0000Z_${part}.json.gz`,
    `{"Records":[${entries.join()}]}`,
  ],
};
