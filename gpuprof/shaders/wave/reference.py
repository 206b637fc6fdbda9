import numpy as np


def operator_table(n, hammer_mass, tip_stiffness, viscosity):
    """Inverse mass for each node; stiffness and damping for each element. Nothing lies beyond the last node."""
    table = np.array([[1.0], [1.0], [viscosity]]).repeat(n, axis=1)
    table[:, 0] = 1 / hammer_mass, tip_stiffness, 0
    table[1:, -1] = 0
    return table


def initial_state(n):
    state = np.zeros((6, n))
    state[1, 0] = 1
    return state


def simulate(table, state, n, nsteps, dt, probe):
    inverse_mass, stiffness, damping = table
    position, velocity, acceleration, moved, strain, stress = state
    at_probe, force = np.zeros(nsteps), np.zeros(nsteps)
    for step in range(nsteps):
        velocity += 0.5 * dt * acceleration
        moved[:] = dt * velocity
        position += moved
        strain[:-1] += np.diff(moved)
        stress[:-1] = stiffness[:-1] * strain[:-1] + damping[:-1] * np.diff(velocity)
        stress[0] = min(stress[0], 0)
        acceleration[:] = inverse_mass * np.diff(stress, prepend=0)
        velocity += 0.5 * dt * acceleration
        at_probe[step], force[step] = acceleration[min(probe, n - 1)], -stress[0]
    return {"state": state, "acceleration": at_probe, "force": force}
