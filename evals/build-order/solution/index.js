function stages(graph) {
  const depths = new Map();
  function depth(name, trail) {
    if (!Object.hasOwn(graph, name)) throw new Error(`there is no job ${name}`);
    if (trail.includes(name)) {
      throw Object.assign(new Error(`${name} needs itself`), { cycle: trail.slice(trail.indexOf(name)) });
    }
    if (!depths.has(name)) {
      depths.set(name, Math.max(-1, ...graph[name].map((need) => depth(need, [...trail, name]))) + 1);
    }
    return depths.get(name);
  }
  const found = [];
  for (const name of Object.keys(graph).sort()) (found[depth(name, [])] ??= []).push(name);
  return found;
}

async function run(graph, work, limit) {
  const waiting = new Set(stages(graph).flat());
  const running = new Map();
  const results = new Map();
  async function attempt(name) {
    await work(name);
    return "done";
  }
  while (waiting.size || running.size) {
    for (const name of waiting) {
      const needs = graph[name].map((need) => results.get(need));
      if (needs.includes(undefined) || running.size >= limit) continue;
      waiting.delete(name);
      const result = needs.every((need) => need === "done") ? attempt(name) : Promise.resolve("skipped");
      running.set(name, result.catch(() => "failed").then((outcome) => [name, outcome]));
    }
    const [name, outcome] = await Promise.race(running.values());
    running.delete(name);
    results.set(name, outcome);
  }
  return Object.fromEntries(results);
}

module.exports = { stages, run };
