// The unit in which rows are loaded and stored: a vec4 where the host sets VEC to 4, and else one float.
// Rows whose length is no multiple of 4 would share a vec4, and writing part of one is a race.

// Where a maximum starts. WGSL has no literal for infinity.
const LOWEST = -3.4028234e38f;

#if VEC == 4
alias Unit = vec4f;
fn unit_sum(v: Unit) -> f32 { return (v.x + v.y) + (v.z + v.w); }
fn unit_max(v: Unit) -> f32 { return max(max(v.x, v.y), max(v.z, v.w)); }
#else
alias Unit = f32;
fn unit_sum(v: Unit) -> f32 { return v; }
fn unit_max(v: Unit) -> f32 { return v; }
#endif
