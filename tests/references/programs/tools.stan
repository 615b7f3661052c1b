// m12.2
data {
  array[10] int tools, contact;
  vector[10] population;
}
parameters {
  vector[2] a;
  vector<lower=0>[2] b;
  real<lower=0> g, phi;
}
model {
  a ~ normal(1, 1);
  b ~ exponential(1);
  [g, phi] ~ exponential(1);
  tools ~ neg_binomial_2_log(a[contact] + b[contact] .* log(population) - log(g), phi);
}
