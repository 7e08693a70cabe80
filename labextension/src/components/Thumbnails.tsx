import { useState } from "preact/hooks";
import { count } from "../format";
import { useAction } from "../hooks/useAction";
import type { Detail, Gallery } from "../model";
import type { Source } from "../source";
import { Image } from "./Drawings";
import { Pending } from "./parts";

interface Props {
  source: Source;
  detail: Detail;
  first: Gallery;
  onSelect(path: string): void;
}

export function Thumbnails({ source, detail, first, onSelect }: Props) {
  const [gallery, setGallery] = useState(first);
  const { run, error } = useAction();
  const { pictures, steps } = gallery;
  const showMore = () =>
    run(async () => {
      const { path } = detail.node;
      const next = await source.ask<Gallery>({ op: "gallery", path, offset: steps.length });
      const all = { pictures: [...pictures, ...next.pictures], steps: [...steps, ...next.steps] };
      setGallery({ ...next, ...all });
    });
  return (
    <>
      <div class="fnb-drawings fnb-gallery">
        {pictures.map((picture, index) => (
          <button type="button" onClick={() => onSelect(steps[index] ?? "")}>
            <Image picture={picture} />
            <span>{picture.label}</span>
          </button>
        ))}
      </div>
      {steps.length < gallery.count && (
        <div class="fnb-bar">
          <button type="button" onClick={showMore}>
            More images ({count(gallery.count - steps.length)} left)
          </button>
          {error && <Pending error={error} />}
        </div>
      )}
    </>
  );
}
