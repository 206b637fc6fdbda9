// A dispatch has at most 65,535 workgroups in a dimension. A stage with `fold = true` spills into a second one,
// and may get a few more workgroups than it asked for.

// Only values that are the same throughout a workgroup, so that browsers allow barriers that depend on them.
struct Workgroup {
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) count: vec3u,
}

fn workgroup_index(workgroup: Workgroup) -> u32 {
    return workgroup.id.y * workgroup.count.x + workgroup.id.x;
}
