// m15.8. An unknown cat is coded as -1.
data {
  array[100] int notes, cat;
}
parameters {
  real a, b;
  real<lower=0, upper=1> k;
}
model {
  a ~ std_normal();
  b ~ normal(0, 0.5);
  k ~ beta(2, 2);
  for (n in 1:100) {
    real present = log(k) + poisson_log_lpmf(notes[n] | a + b);
    real absent = log1m(k) + poisson_log_lpmf(notes[n] | a);
    target += cat[n] == 1 ? present : cat[n] == 0 ? absent : log_sum_exp(present, absent);
  }
}
