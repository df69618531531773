"""The exact rank test of Gandy and Scott (2020), which the protocol `quick` runs.

If the model and the simulator agree, the truth is a posterior draw. Put it at a uniformly random
position of a Markov chain, and fill the positions on both sides with reversible transitions from
it. The chain's law is then the same for every position, so the truth's rank among the states is
exactly uniform, however slowly the chain mixes. The transitions may differ along the chain, as
long as they are chosen without regard to the truth and its position.
"""
