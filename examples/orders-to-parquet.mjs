// Joins two untidy exports, each of which repeats a record when it changes, into Parquet with a folder for each day.
// Usage: node examples/orders-to-parquet.mjs ORDERS_CSV CUSTOMERS_JSONL OUTPUT
import { Context } from "flashover";

const [ordersPath, customersPath, output] = process.argv.slice(2);
if (!output) throw new Error("Usage: orders-to-parquet.mjs ORDERS_CSV CUSTOMERS_JSONL OUTPUT");

const tidyEmail = (email) => email.trim().toLowerCase();
const newer = (a, b) => (a.revision >= b.revision ? a : b);

const sc = new Context();

const orders = sc
  .csvFile(ordersPath)
  .map((row) => ({
    id: BigInt(row.order_id),
    revision: Number(row.revision),
    email: tidyEmail(row.email),
    placed: new Date(row.placed_at),
    total: row.total.replace(",", "."), // It stays text, so that no cent is rounded.
    note: row.note || null,
  }))
  .keyBy((order) => order.id)
  .reduceByKey(newer)
  .values()
  .keyBy((order) => order.email);

const customers = sc
  .jsonFile(customersPath, { onError: "skip" }) // The export has a few lines that were cut short.
  .keyBy((customer) => tidyEmail(customer.email))
  .reduceByKey(newer);

await orders
  .leftOuterJoin(customers)
  .map(([, [{ id, email, placed, total, note }, customer]]) => ({
    date: placed.toISOString().slice(0, 10),
    id,
    placed,
    total,
    note,
    customer: { email, country: customer?.country, tags: customer?.tags },
  }))
  .saveAsParquetFile(output, {
    partitionBy: ["date"],
    schema: {
      id: "int64",
      placed: "timestamp",
      total: "decimal(12,2)",
      note: "string",
      customer: { email: "string", country: "string", tags: ["string"] },
    },
  });
await sc.stop();

console.log(`Saved the orders in ${output}`);
