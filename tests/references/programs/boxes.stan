// m16.2, on the counts of the three choices when the minority, and the majority, was shown first.
data {
  matrix[2, 3] counts;
}
parameters {
  simplex[5] p;  // Majority, minority, maverick, random, follow first.
}
model {
  p ~ dirichlet(rep_vector(4, 5));
  target += counts[1] * log([p[3], p[1], p[2] + p[5]]' + p[4] / 3);
  target += counts[2] * log([p[3], p[1] + p[5], p[2]]' + p[4] / 3);
}
