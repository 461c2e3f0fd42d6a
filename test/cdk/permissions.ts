/** A template's policies of one type, as resource → actions. `<Id>` stands for a resource of the stack. */
export function permissions(template, type: string, effect = "Allow", logicalId = /./) {
  const actionsByResource = new Map<string, Set<string>>();
  const statements = Object.entries(template.findResources(type))
    .filter(([id]) => logicalId.test(id))
    .flatMap(([, policy]) => policy.Properties.PolicyDocument.Statement)
    .filter((statement) => statement.Effect === effect);
  for (const { Action, Resource } of statements) {
    for (const resource of [Resource].flat()) {
      const name = render(resource).replace("arn:<AWS::Partition>:s3:::", "");
      actionsByResource.set(name, new Set([...(actionsByResource.get(name) ?? []), ...[Action].flat()]));
    }
  }
  return Object.fromEntries(
    [...actionsByResource].map(([name, actions]) => [name, [...actions].sort().join(" ")]),
  );
}

function render(value): string {
  if (typeof value === "string") return value;
  if (value["Fn::Join"]) return value["Fn::Join"][1].map(render).join("");
  return `<${(value.Ref ?? value["Fn::GetAtt"][0]).replace(/[0-9A-F]{8}$/, "")}>`;
}
