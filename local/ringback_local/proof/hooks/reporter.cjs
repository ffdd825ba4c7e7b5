// A reporter for `node --test`. A subtest counts as part of its test, and a suite lends its name.

module.exports = async function* (events) {
  const finished = []; // The results at each depth, which wait for the suite or test around them.
  const complaints = {};
  for await (const { type, data } of events) {
    if (type === "test:stderr") complaints[data.file] = (complaints[data.file] ?? "") + data.message + "\n";
    if (type !== "test:pass" && type !== "test:fail") continue;
    const inner = finished.splice(data.nesting + 1).flat();
    const own = resultOf(type, data, inner, complaints[data.file] ?? "");
    const isSuite = data.details?.type === "suite";
    const results = isSuite ? inner.map((each) => ({ ...each, test: `${data.name} > ${each.test}` })) : [own];
    if (isSuite && own.status === "failed" && !inner.some(hasFailed)) results.push({ ...own, test: "", status: "unloaded" });
    if (data.nesting) (finished[data.nesting] ??= []).push(...results);
    else for (const { file, test, status, message } of results) yield JSON.stringify([file, test, "", status, message]) + "\n";
  }
};

function resultOf(type, { file = "", name, skip, todo, details }, inner, complaint) {
  const status = skip || todo ? "skipped" : type === "test:pass" ? "passed" : "failed";
  if (/\.[cm]?[jt]s$/.test(name) && file.endsWith(name)) {
    // The file itself stands for a test if it has none, or if it fails outside them.
    const message = complaint.match(/^\w*Error\b.*/m)?.[0] ?? "";
    const isUnloaded = status === "failed" && !message.startsWith("AssertionError");
    return { file, test: isUnloaded ? "" : name.split("/").at(-1), status: isUnloaded ? "unloaded" : status, message };
  }
  const error = details?.error?.cause ?? details?.error;
  const message = inner.find(hasFailed)?.message ?? (error ? `${error.name ?? "Error"}: ${error.message ?? error}` : "");
  return { file, test: name, status, message: message.slice(0, 2000) };
}

function hasFailed({ status }) {
  return status === "failed";
}
