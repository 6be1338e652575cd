<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
  <url><loc>/journal/first-frost.html</loc><lastmod>2024-10-21</lastmod><priority>0.8</priority></url>
  <url><loc>/journal/saving-seed.html</loc><lastmod>2024-09-03</lastmod><priority>0.8</priority></url>
  <url><loc>/journal/kompost.html</loc><lastmod>2024-04-12</lastmod></url>
  <url><loc>/journal/withdrawn.html</loc><lastmod>2023-01-05</lastmod></url> <!-- no such page -->
</urlset>
