// A two-parameter logistic model of the answers of P people to I items.
data {
  int P, I;
  array[P, I] int<lower=0, upper=1> correct;
}
parameters {
  vector[P] ability;
  vector[I] difficulty;
  vector<lower=0>[I] discrimination;
}
model {
  ability ~ std_normal();
  difficulty ~ normal(0, 1.5);
  discrimination ~ lognormal(0, 0.3);
  for (p in 1 : P) {
    for (i in 1 : I) {
      correct[p, i] ~ bernoulli_logit(discrimination[i] * (ability[p] - difficulty[i]));
    }
  }
}
